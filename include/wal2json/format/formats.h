#pragma once

// The one place that knows which formats there are. All that differs between them leaves the core
// either as a trait below or through an emitter's interface, so no caller asks for a version.

#include <cstdint>

#include "wal2json/arena.h"
#include "wal2json/format/emitter.h"
#include "wal2json/options/options.h"

namespace wal2json {

// How a column's type is named.
enum class TypeNaming : uint8_t {
  kNone,
  kExact,            // as format_type gives it
  kUnquoted,         // likewise, but a name that is one quoted identifier loses its quotes
  kWithoutModifier,  // likewise, and with no length or precision
  kInternal,         // as it stands in pg_type: int4, _text
};

// How much of a domain is replaced by the type that it is based on.
enum class DomainUnwrapping : uint8_t { kNone, kName, kNameAndValue };

// What a format, under the consumer's options, needs of those who feed it.
struct FormatTraits {
  TypeNaming type_naming = TypeNaming::kNone;
  DomainUnwrapping domain_unwrapping = DomainUnwrapping::kNone;
  bool shows_defaults = false;
  bool shows_missing_values = false;
  bool shows_timestamps = false;
  bool lists_changed_columns = false;

  // A value can be left out for its size.
  bool omits_values = false;

  // What happens to a table is sent even if no row follows.
  bool follows_schema = false;

  // Types are described too, a new table before it has rows, and a rewritten one by its rows.
  bool sends_schema_in_full = false;

  // Schema changes are sent as logical messages, which give a table's name but not its columns. So
  // a change of columns, like a rewrite, makes the table stale.
  bool has_schema_messages = false;

  // A deferrable primary key is always listed. Otherwise only where the original wal2json lists it.
  bool lists_deferrable_keys = false;

  // Under partition-root, a partition's rows have the root's columns. Otherwise only its name.
  bool root_describes_partitions = false;

  // Arrays, composites and json become JSON structures. Otherwise they are strings of their text.
  bool nests_values = false;

  // Text is written under fixed settings, such as UTC. Otherwise it follows the consumer's.
  bool fixes_settings = false;

  // A stream is converted to the client's encoding. Otherwise it is in the database's.
  bool follows_client_encoding = false;

  // Chooses between the original's two warnings about a missing identity.
  bool warns_by_table_alone = false;

  // Prepared transactions have records. Otherwise a two-phase slot is read as an ordinary one.
  bool supports_two_phase = false;

  // A row can be written only between a transaction's begin and its commit.
  bool needs_documents = false;

  // A snapshot starts and stops with records of its own. Otherwise a message carries its token.
  bool marks_snapshots = false;
};

FormatTraits traits_of(const Options& options);

// The emitter lives in `arena`. It uses `scratch` only within a call, or within one change.
Emitter& make_emitter(const Options& options, Sink& sink, Buffer& scratch, Arena& arena);

}  // namespace wal2json
