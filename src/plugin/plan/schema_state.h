#pragma once

// Everything about a table that decides whether a consumer's copy of it is still right: whether and
// under which name it is sent, its file, its columns and its row filter. Schema changes are found
// by comparing two of these. "R" is format 3's record that describes a table.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/plan/type_describer.h"

namespace wal2json {

struct ColumnState {
  int16 position;      // the attribute number that the consumer is told
  int16 own_position;  // in the table itself; a partition's can differ from its root's
  Treatment treatment;
  bool has_missing_value;          // rows older than the column are not NULL in it
  bool has_unshown_missing_value;  // and differ from what the root's R says
  bool takes_new_fields;           // the consumer can add a composite's new field to its values
  uint64 name;                     // a digest
  uint64 shape;                    // a digest of how many fields its composites have
  Oid output_type;                 // with `shape`, decides how stored bytes are written
};

struct SchemaState {
  enum class Status : uint8_t { kAbsent, kUnlogged, kUnselected, kSelected };

  Status status = Status::kAbsent;

  // These are set for a logged table.
  char kind = '\0';
  Oid file = InvalidOid;          // the relfilenode; none if it is partitioned
  std::span<const Oid> ancestry;  // as in Selection

  // These are set for a selected one.
  Oid sent_as = InvalidOid;
  Oid described_by = InvalidOid;  // the table whose plan has the R record of `sent_as`
  TableName sent_name;
  TableName own_name;
  std::optional<std::string_view> bound;         // set for a partition that is sent under a root
  std::optional<std::string_view> condition;     // the same as SQL; only under mark-rows
  uint64 definition = 0;                         // a digest of that R record
  uint64 row_filter = 0;                         // a digest of what publications let through
  std::span<const ColumnState> columns;          // sorted by position
  std::span<const EmbeddedName> embedded_names;  // sorted by subject

  uint64 digest = 0;  // of all but the bound and the condition

  bool is_logged() const { return status >= Status::kUnselected; }
  bool has_ancestor(Oid table) const { return std::ranges::count(ancestry, table) > 0; }

  // Copies all that it points to, and sets the digest.
  SchemaState copy_to(Arena& arena) const;
};

// The difference between two states of a table whose rows are sent under the same table in both.
struct SchemaDiff {
  bool filter_changed = false;            // other rows or columns are let through
  bool text_changed = false;              // the same values are written differently
  bool type_changed = false;              // likewise, but a rewrite would send them anew
  bool columns_changed = false;           // the consumer can follow this from an R record
  std::optional<int16> first_new_column;  // the least `own_position` of those that are sent
  bool has_unshown_values = false;        // a new column has an unshown missing value
};

SchemaDiff diff_between(const SchemaState& before, const SchemaState& now);

}  // namespace wal2json
