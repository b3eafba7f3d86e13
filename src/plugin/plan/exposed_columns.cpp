#include "plugin/plan/exposed_columns.h"

#include <ranges>

#include "plugin/server/sendable_text.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

// Writes a name without quotes, in which only a damaged byte is a wildcard.
void append_bare(StringInfo entry, std::string_view name) {
  const char* shown = name_for_notice(name, '*');
  for (size_t place = 0; place < name.size(); ++place) {
    const char byte = name[place];
    const bool is_plain = IS_HIGHBIT_SET(byte) || is_digit(byte) || byte == '_' ||
                          (to_lower(byte) >= 'a' && to_lower(byte) <= 'z');
    if (!is_plain) appendStringInfoChar(entry, '\\');
    appendStringInfoChar(entry, shown[place]);
  }
}

const char* text_of(std::string_view name) {
  if (name == name_for_notice(name)) return quote_identifier(name.data());
  StringInfo text = makeStringInfo();
  append_bare(text, name);
  return text->data;
}

const char* text_of(const NamePattern& pattern) {
  StringInfo text = makeStringInfo();
  for (const std::string& run : pattern.runs) {
    if (&run != &pattern.runs.front()) appendStringInfoChar(text, '*');
    append_bare(text, run);
  }
  return text->data;
}

}  // namespace

const char* entry_for(const TableName& table) {
  return psprintf("%s.%s", text_of(table.schema), text_of(table.table));
}

void ExposedColumns::look_at(Oid table, Snapshot snapshot) {
  CHECK_FOR_INTERRUPTS();
  in_temporary_context([&] {
    const ListedColumns pinned(filters_, &pins_, table, snapshot);
    const ListedColumns plain = pinned.without_pins();
    if (pinned.lineage().empty()) return;
    const LineageMember& own = pinned.lineage().front();
    const bool needs_allow_list = has_lost_allow_list(own);
    for (const NumberedColumn& column : own.columns) {
      const FullName name{own.name, column.name};
      const Treatment treatment = pinned.treatment_of(column.name);
      if (treatment > plain.treatment_of(column.name)) {
        Entry entry{table, name, treatment};
        entry.wildcard = wildcard_for(pinned, entry);
        add(entry, pinned.lineage());
      }
      if (needs_allow_list && treatment != Treatment::kWithhold) {
        add({table, name, Treatment::kSend}, pinned.lineage());
      }
    }
    add_lost_wildcards(pinned.lineage(), Treatment::kWithhold);
    add_lost_wildcards(pinned.lineage(), Treatment::kHash);
  });
}

const PatternSet& ExposedColumns::list_for(Treatment treatment) const {
  return treatment == Treatment::kHash ? filters_.hashed_columns : filters_.filtered_columns;
}

// The wildcard that matched the column in another table's name. It also covers later columns.
const NamePattern* ExposedColumns::wildcard_for(const ListedColumns& pinned,
                                                const Entry& entry) const {
  const PatternSet& list = list_for(entry.treatment);
  const NamePattern* found = nullptr;
  const auto keep_wildcard = [&](size_t place) {
    const NamePattern& column = list.entries()[place].pattern[2];
    if (!column.is_literal()) found = &column;
    return found != nullptr;
  };
  for (const ConcealedName& each : pinned.concealed_names_of(entry.name.column)) {
    const auto& [table, column] = each.name;
    const std::array names{table.schema, table.table, column};
    if (column == entry.name.column &&
        list.any_match(names, filters_.character_length, keep_wildcard)) {
      break;
    }
  }
  return found;
}

// An entry such as public.users.password_* is meant for the columns yet to come, so a rename of
// that table loses it even if it matches none now.
void ExposedColumns::add_lost_wildcards(std::span<const LineageMember> lineage,
                                        Treatment treatment) {
  const LineageMember& own = lineage.front();
  const auto names = names_of_table(own.oid, own.name, &pins_);
  if (std::ranges::all_of(names, [&](const TableName& name) { return name == own.name; })) return;
  const auto entries = list_for(treatment).entries();
  for (const PatternSet::Entry& old : entries) {
    const NamePattern& column = old.pattern[2];
    const auto was_for = [&](const TableName& name) { return is_for_table(filters_, old, name); };
    const auto carries_on = [&](const PatternSet::Entry& other) {
      return other.pattern[2].runs == column.runs &&
             std::ranges::any_of(lineage, [&](const LineageMember& member) {
               return is_for_table(filters_, other, member.name);
             });
    };
    if (!column.is_literal() && old.pattern[1].is_literal() &&
        std::ranges::any_of(names, was_for) && std::ranges::none_of(entries, carries_on)) {
      add({own.oid, {own.name, text_of(column)}, treatment, &column}, lineage);
    }
  }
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

// The entry for an ancestor covers its descendants, which keeps the hint short.
bool ExposedColumns::is_covered(const Entry& entry, std::span<const LineageMember> lineage) const {
  for (const Entry& earlier : std::views::reverse(wanted_.items())) {
    if (lineage.size() == 1 && earlier.table != entry.table) break;
    const bool is_alike = entry.wildcard != nullptr ? earlier.wildcard == entry.wildcard
                                                    : earlier.name.column == entry.name.column;
    if (is_alike && earlier.treatment == entry.treatment &&
        std::ranges::count(lineage, earlier.table, &LineageMember::oid) > 0) {
      return true;
    }
  }
  return false;
}

// Gives a sentence of the hint, or nothing. A full stop right after a name would pass for a part of
// it.
const char* ExposedColumns::advice_on(const char* option, Treatment treatment) const {
  StringInfo entries = makeStringInfo();
  for (const Entry& entry : wanted_.items()) {
    if (entry.treatment != treatment) continue;
    const auto& [table, name] = entry.name;
    const char* column = entry.wildcard != nullptr ? text_of(*entry.wildcard) : text_of(name);
    // In an allow-list, a wildcard for a damaged byte could let another column through.
    if (treatment == Treatment::kSend) column = quote_identifier(name_for_notice(name));
    appendStringInfo(entries, "%s%s.%s", entries->len > 0 ? "," : "", entry_for(table), column);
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
  const char* message = name_for_notice(problem());
  const char* advice = psprintf("%s%s%s", advice_on("filter-columns", Treatment::kWithhold),
                                advice_on("hash-columns", Treatment::kHash),
                                advice_on("add-columns", Treatment::kSend));
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", message),
          errdetail("The lists of columns go by names, and a transaction took away the one that "
                    "they matched."),
          errhint("%sKeep the old entries, for the changes before it.", advice));
}

}  // namespace wal2json
