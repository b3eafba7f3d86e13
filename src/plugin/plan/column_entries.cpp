#include "plugin/plan/column_entries.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

namespace wal2json {
namespace {

bool names_one_table(const PatternSet::Entry& entry) {
  return entry.pattern[0].is_literal() && entry.pattern[1].is_literal();
}

Oid table_of(const PatternSet::Entry& entry) {
  const std::string& schema = entry.pattern[0].runs[0];
  const std::string& table = entry.pattern[1].runs[0];
  if (std::max(schema.size(), table.size()) >= NAMEDATALEN) return InvalidOid;
  const Oid found = get_relname_relid(table.c_str(), get_namespace_oid(schema.c_str(), true));
  return OidIsValid(found) && is_decoded_table(found) ? found : InvalidOid;
}

class Search {
 public:
  Search(const PatternSet& columns, CharacterLength character_length)
      : columns_(columns),
        character_length_(character_length),
        matched_(temporary_array<bool>(columns.entries().size())),
        unmatched_patterns_(matched_.size() -
                            std::ranges::count_if(columns.entries(), names_one_table)) {}

  std::span<const bool> run() {
    for (size_t place = 0; place < matched_.size(); ++place) {
      const PatternSet::Entry& entry = columns_.entries()[place];
      if (!matched_[place] && names_one_table(entry)) visit(table_of(entry));
    }
    if (unmatched_patterns_ == 0) return matched_;
    for (const Oid table : read_decoded_tables()) {
      visit(table);
      if (unmatched_patterns_ == 0) break;
    }
    return matched_;
  }

 private:
  void visit(Oid table) {
    CHECK_FOR_INTERRUPTS();
    const char* schema = get_namespace_name(get_rel_namespace(table));
    const char* name = get_rel_name(table);
    if (schema == nullptr || name == nullptr) return;  // there is none, or it was just dropped
    scan_columns(table, [&](const FormData_pg_attribute& attribute) {
      const std::array<std::string_view, 3> names{schema, name, NameStr(attribute.attname)};
      columns_.any_match(names, character_length_, [this](size_t place) {
        const bool first = !std::exchange(matched_[place], true);
        if (first && !names_one_table(columns_.entries()[place])) --unmatched_patterns_;
        return false;
      });
    });
  }

  const PatternSet& columns_;
  CharacterLength character_length_;
  std::span<bool> matched_;
  size_t unmatched_patterns_;  // those for which every table may have to be tried
};

}  // namespace

std::span<const bool> entries_with_columns(const PatternSet& columns,
                                           CharacterLength character_length) {
  return Search(columns, character_length).run();
}

}  // namespace wal2json
