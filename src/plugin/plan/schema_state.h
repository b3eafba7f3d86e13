#pragma once

// All about a table that decides whether a consumer's copy of it is still right. Schema changes are
// found by holding one standing against a later one.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/plan/type_describer.h"

namespace wal2json {

struct ColumnState {
  int16 position;      // as the consumer is told
  int16 own_position;  // which differs under a root's name
  Treatment treatment;
  bool has_missing_value;          // its older rows are not NULL
  bool has_unshown_missing_value;  // they hold another value than the root's R gives
  bool takes_new_fields;           // the consumer can add a composite's new field to its values
  uint64 name;                     // a digest
  uint64 shape;                    // a digest of how many fields its composites have
  Oid output_type;                 // if it and `shape` stay, the same bytes give the same text
};

struct SchemaState {
  enum class Status : uint8_t { kAbsent, kUnlogged, kUnselected, kSelected };

  Status status = Status::kAbsent;

  // These are set for a logged table.
  char kind = '\0';
  Oid file = InvalidOid;          // none if it is partitioned
  std::span<const Oid> ancestry;  // as in Selection

  // These are set for a selected one.
  Oid sent_as = InvalidOid;
  Oid described_by = InvalidOid;  // the table whose plan has the R record of `sent_as`
  TableName sent_name;
  TableName own_name;
  std::optional<std::string_view> bound;         // under a root's name
  uint64 definition = 0;                         // a digest of that R record
  uint64 row_filter = 0;                         // a digest of what publications let through
  std::span<const ColumnState> columns;          // by position
  std::span<const EmbeddedName> embedded_names;  // by subject

  uint64 digest = 0;  // of all but the bound

  bool is_logged() const { return status >= Status::kUnselected; }
  bool has_ancestor(Oid table) const { return std::ranges::count(ancestry, table) > 0; }

  // Copies all that it points to, and sets the digest.
  SchemaState copy_to(Arena& arena) const;
};

// How the rows of a table that has kept its place in the stream differ from the consumer's copy.
struct SchemaDiff {
  bool filter_changed = false;            // other rows or columns are let through
  bool text_changed = false;              // the same values are written differently
  bool type_changed = false;              // likewise, unless the rows are being rewritten
  bool columns_changed = false;           // an R record would tell how to bring the rows up to date
  std::optional<int16> first_new_column;  // the least `own_position` of those that are sent
  bool has_unshown_values = false;        // in the new columns
};

SchemaDiff diff_between(const SchemaState& before, const SchemaState& now);

}  // namespace wal2json
