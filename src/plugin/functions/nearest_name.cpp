#include "plugin/functions/nearest_name.h"

#include "plugin/server/catalog.h"
#include "wal2json/edit_distance.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

// The right table in another schema is likelier than another table in the right one.
constexpr size_t kWrongSchema = 2;

class Distance {
 public:
  Distance(const QualifiedPattern& typed, size_t parts, CharacterLength character_length)
      : typed_(typed), left_out_(parts - typed.size()), character_length_(character_length) {}

  size_t of_part(size_t part, std::string_view name) const {
    if (part < left_out_) return 0;
    const NamePattern& pattern = typed_[part - left_out_];
    if (pattern.matches(name, character_length_)) return 0;
    const auto longest = std::ranges::max_element(pattern.runs, {}, &std::string::size);
    return edit_distance(*longest, name);
  }

  size_t of_table(const TableName& name) const {
    return std::min(of_part(0, name.schema), kWrongSchema) + of_part(1, name.table);
  }

 private:
  const QualifiedPattern& typed_;
  size_t left_out_;
  CharacterLength character_length_;
};

}  // namespace

const char* nearest_name(const QualifiedPattern& typed, bool is_of_column,
                         std::span<const Candidate> candidates, CharacterLength character_length) {
  const Distance distance(typed, is_of_column ? 3 : 2, character_length);
  size_t least = SIZE_MAX;
  const Candidate* table = nullptr;
  NameData column{};
  for (const Candidate& candidate : candidates) {
    CHECK_FOR_INTERRUPTS();
    const size_t to_table = distance.of_table(candidate.name);
    if (to_table >= least) continue;
    if (!is_of_column) {
      least = to_table;
      table = &candidate;
      continue;
    }
    scan_columns(candidate.table, [&](const FormData_pg_attribute& attribute) {
      const size_t to_column = to_table + distance.of_part(2, NameStr(attribute.attname));
      if (to_column >= least) return;
      least = to_column;
      table = &candidate;
      column = attribute.attname;
    });
  }
  if (table == nullptr) return nullptr;
  const char* name =
      quote_qualified_identifier(table->name.schema.data(), table->name.table.data());
  return is_of_column ? psprintf("%s.%s", name, quote_identifier(NameStr(column))) : name;
}

bool matches_ignoring_case(const QualifiedPattern& typed, std::span<const Candidate> candidates,
                           CharacterLength character_length) {
  const auto matches = [&](const NamePattern& part, std::string_view name) {
    return part.is_literal() ? equal_ignoring_case(part.runs.front(), name)
                             : part.matches(name, character_length);
  };
  return std::ranges::any_of(candidates, [&](const Candidate& candidate) {
    CHECK_FOR_INTERRUPTS();
    if (!matches(typed[0], candidate.name.schema) || !matches(typed[1], candidate.name.table))
      return false;
    if (typed.size() == 2) return true;
    bool has_column = false;
    scan_columns(candidate.table, [&](const FormData_pg_attribute& attribute) {
      has_column |= matches(typed[2], NameStr(attribute.attname));
    });
    return has_column;
  });
}

}  // namespace wal2json
