#include "command/sources/pgoutput/type_infos.h"

namespace wal2json::command::pgoutput {
namespace {

// In the order of TypeInfo::Kind.
constexpr std::string_view kKindLetters = "edarmc";

}  // namespace

const TypeInfo* TypeInfos::to_send(Oid type, std::string_view name) {
  const Described described = describe(type, name);
  return described.depth <= kMostNestedTypes && described.items <= kMostItemsInType ? described.info
                                                                                    : nullptr;
}

// An array's modifier is that of its elements.
// NOLINTNEXTLINE(misc-no-recursion): the server bounds how deeply types nest
TypeInfos::Described TypeInfos::describe(Oid type, std::string_view name) {
  const TypeFacts* facts = table_.type(type);
  if (facts == nullptr) return {};
  if (const auto found = known_.find({type, name}); found != known_.end()) return found->second;
  const auto labels = arena_.make_array<std::string_view>(facts->labels.size());
  std::ranges::transform(facts->labels, labels.begin(), &TypeFacts::Label::name);
  const auto parts = arena_.make_array<TypePart>(facts->parts.size());
  Described whole{&arena_.make<TypeInfo>(TypeInfo{
                      static_cast<TypeInfo::Kind>(kKindLetters.find(facts->kind)), labels, parts}),
                  labels.size(), 1};
  for (size_t place = 0; place < parts.size(); ++place) {
    const TypeFacts::Part& part = facts->parts[place];
    const bool is_element = facts->kind == 'a' && name.ends_with("[]");
    const std::string_view part_name =
        is_element ? name.substr(0, name.size() - 2) : std::string_view(part.type_name);
    const Described described = describe(part.type, part_name);
    parts[place] = {part.field, part_name, part.type, described.info};
    whole.items = std::min(whole.items + described.items + 1, kMostItemsInType + 1);
    whole.depth = std::max(whole.depth, described.depth + 1);
  }
  return known_[{type, name}] = whole;
}

}  // namespace wal2json::command::pgoutput
