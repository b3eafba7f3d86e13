#include "plugin/plan/exposed_columns.h"

#include "plugin/plan/error_hints.h"

namespace wal2json {

void ExposedColumns::look_at(Oid table, Snapshot snapshot) {
  CHECK_FOR_INTERRUPTS();
  in_temporary_context([&] {
    const ListedColumns pinned(filters_, &pins_, table, snapshot);
    const ListedColumns plain = pinned.without_pins();
    if (!may_be_sent(pinned.lineage())) return;
    const LineageMember& own = pinned.lineage().front();
    const bool needs_allow_list = has_lost_allow_list(own);
    for (const NumberedColumn& column : own.columns) {
      const FullName name{own.name, column.name};
      const Treatment treatment = pinned.treatment_of(column.name);
      if (treatment > plain.treatment_of(column.name)) {
        add({table, name, treatment}, pinned.lineage());
      }
      if (needs_allow_list && treatment != Treatment::kWithhold) {
        add({table, name, Treatment::kSend}, pinned.lineage());
      }
    }
  });
}

// Whether `add-columns` matches the table only by a former name. Columns that are added later would
// then be sent, even if none is exposed now.
bool ExposedColumns::has_lost_allow_list(const LineageMember& table) const {
  const auto has_one = [&](const TableName& name) {
    return filters_.tables_with_added_columns.matches(std::array{name.schema, name.table},
                                                      filters_.character_length);
  };
  return !has_one(table.name) &&
         std::ranges::any_of(names_of_table(table.oid, table.name, &pins_), has_one);
}

void ExposedColumns::add(Entry entry, std::span<const LineageMember> lineage) {
  if (is_covered(entry, lineage)) return;
  const auto& [table, column] = entry.name;
  entry.name = {{arena_.copy(table.schema), arena_.copy(table.table)}, arena_.copy(column)};
  wanted_.push_back(entry);
}

// A partition's rows can go under the name of any table above it.
bool ExposedColumns::may_be_sent(std::span<const LineageMember> lineage) const {
  return std::ranges::any_of(lineage, [&](const LineageMember& member) {
    return (&member == &lineage.front() || member.is_partitioned) &&
           filters_.selects_table(member.name.schema, member.name.table);
  });
}

// The entry for an ancestor covers its descendants, which keeps the hint short.
bool ExposedColumns::is_covered(const Entry& entry, std::span<const LineageMember> lineage) const {
  return lineage.size() > 1 && std::ranges::any_of(wanted_.items(), [&](const Entry& earlier) {
           return earlier.name.column == entry.name.column &&
                  earlier.treatment == entry.treatment &&
                  std::ranges::count(lineage, earlier.table, &LineageMember::oid) > 0;
         });
}

// Gives a sentence of the hint, or nothing. A full stop right after a name would pass for a part of
// it.
const char* ExposedColumns::advice_on(const char* option, Treatment treatment) const {
  StringInfo entries = makeStringInfo();
  for (const Entry& entry : wanted_.items()) {
    if (entry.treatment != treatment) continue;
    appendStringInfo(entries, "%s%s.%s", entries->len > 0 ? "," : "", list_entry(entry.name.table),
                     quote_identifier(entry.name.column.data()));
  }
  if (entries->len == 0) return "";
  return psprintf("Add %s to \"%s\". ", entries->data, option);
}

const char* ExposedColumns::problem() const {
  const auto strictest = std::ranges::max_element(wanted_.items(), {}, &Entry::treatment);
  const auto& [table, column] = strictest->name;
  const char* subject = psprintf("table \"%s\".\"%s\"", table.schema.data(), table.table.data());
  if (strictest->treatment == Treatment::kSend) {
    return psprintf("%s would no longer be limited to its listed columns", subject);
  }
  return psprintf("column \"%s\" of %s would no longer be %s", column.data(), subject,
                  strictest->treatment == Treatment::kHash ? "hashed" : "withheld");
}

void ExposedColumns::refuse_if_any() const {
  if (wanted_.items().empty()) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", problem()),
          errdetail("The lists of columns go by names, and a transaction took away the one that "
                    "they matched."),
          errhint("%s%s%sKeep the old entries, for the changes before it.",
                  advice_on("filter-columns", Treatment::kWithhold),
                  advice_on("hash-columns", Treatment::kHash),
                  advice_on("add-columns", Treatment::kSend)));
}

}  // namespace wal2json
