#include "plugin/plan/freed_columns.h"

#include "plugin/plan/way_past.h"

namespace wal2json {

void FreedColumns::look_at(Oid table, Snapshot snapshot) {
  CHECK_FOR_INTERRUPTS();
  in_passing_memory([&] {
    const ListedColumns pinned(filters_, &pins_, table, snapshot);
    const ListedColumns plain = pinned.without_pins();
    if (!may_be_sent(pinned.lineage())) return;
    const LineageMember& own = pinned.lineage().front();
    for (const NumberedColumn& column : own.columns) {
      Freed freed{table, {own.name, column.name}, pinned.treatment_of(column.name)};
      if (freed.treatment <= plain.treatment_of(column.name)) continue;
      if (is_covered(freed, pinned.lineage())) continue;
      freed.name = {{arena_.copy(own.name.schema), arena_.copy(own.name.table)},
                    arena_.copy(column.name)};
      found_.push_back(freed);
    }
  });
}

// A partition's rows can go under the name of any table above it.
bool FreedColumns::may_be_sent(std::span<const LineageMember> lineage) const {
  return std::ranges::any_of(lineage, [&](const LineageMember& member) {
    return (&member == &lineage.front() || member.is_partitioned) &&
           filters_.selects_table(member.name.schema, member.name.table);
  });
}

// The entry for an ancestor covers its descendants, which keeps the hint short.
bool FreedColumns::is_covered(const Freed& column, std::span<const LineageMember> lineage) const {
  return lineage.size() > 1 && std::ranges::any_of(found_.items(), [&](const Freed& earlier) {
           return earlier.name.column == column.name.column &&
                  earlier.treatment == column.treatment &&
                  std::ranges::count(lineage, earlier.table, &LineageMember::oid) > 0;
         });
}

// Gives a sentence of the hint, or nothing. A full stop right after a name would pass for a part of
// it.
const char* FreedColumns::entries_for(Treatment treatment) const {
  StringInfo entries = makeStringInfo();
  for (const Freed& freed : found_.items()) {
    if (freed.treatment != treatment) continue;
    appendStringInfo(entries, "%s%s.%s", entries->len > 0 ? "," : "", list_entry(freed.name.table),
                     quote_identifier(freed.name.column.data()));
  }
  if (entries->len == 0) return "";
  return psprintf("Add %s to \"%s\". ", entries->data,
                  treatment == Treatment::kHash ? "hash-columns" : "filter-columns");
}

void FreedColumns::refuse_if_any() const {
  if (found_.items().empty()) return;
  const Freed& first = found_.items().front();
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("column \"%s\" of table \"%s\".\"%s\" would no longer be %s", first.name.column.data(),
             first.name.table.schema.data(), first.name.table.table.data(),
             first.treatment == Treatment::kHash ? "hashed" : "withheld"),
      errdetail("The lists of columns go by names, and a transaction took away the one that "
                "they matched."),
      errhint("%s%sKeep the old entries, for the changes before it.",
              entries_for(Treatment::kWithhold), entries_for(Treatment::kHash)));
}

}  // namespace wal2json
