#include "command/destinations/delta/values/types.h"

#include <arrow/result.h>
#include <arrow/util/utf8.h>

#include <array>
#include <locale>

namespace wal2json::command::delta {
namespace {

using enum Type::Kind;

constexpr Oid kMoneyOid = 790;
constexpr Oid kNumericOid = 1700;
constexpr int kMostDigits = 38;
constexpr int kDigitsOfMoney = 19;

constexpr auto kPlainTypes = std::to_array<std::pair<Oid, Type::Kind>>({
    {16, kBoolean},
    {17, kBinary},
    {20, kLong},
    {21, kShort},
    {23, kInteger},
    {26, kLong},
    {700, kFloat},
    {701, kDouble},
    {1082, kDate},
    {1114, kLocalTimestamp},
    {1184, kTimestamp},
});

// Takes a name such as numeric(12,2), or that of an array of those.
Type decimal_named(std::string_view name) {
  constexpr std::string_view kOpening = "numeric(";
  if (!name.starts_with(kOpening)) return {};
  name = name.substr(0, name.find(')')).substr(kOpening.size());
  const auto precision = parse_number(name.substr(0, name.find(',')));
  const auto scale = parse_number(name.substr(name.find(',') + 1));
  if (!precision || !scale || *precision > kMostDigits || *scale > *precision) return {};
  return {kDecimal, static_cast<int>(*precision), static_cast<int>(*scale)};
}

// NOLINTBEGIN(misc-no-recursion): as deep as the type
Type type_for(const DataType& type, std::string_view name, int money_scale);

Type struct_for(const DataType& composite, int money_scale) {
  Type type{kStruct};
  Names names;
  Names stored_names;
  for (size_t index = 0; index < composite.parts.size(); ++index) {
    const DataType& part = composite.parts[index];
    Type& field = type.parts.emplace_back(type_for(part, part.name, money_scale));
    field.name = names.take_like(composite.labels[index], index + 1);
    field.stored_name = stored_names.take_stored(field.name, index + 1);
  }
  return type;
}

// An array's element has its modifier only in the array's name.
Type type_for(const DataType& type, std::string_view name, int money_scale) {
  if (!type.parts.empty()) {
    const DataType& part = type.parts.front();
    if (type.kind == DataType::Kind::kDomain) return type_for(part, part.name, money_scale);
    if (type.kind == DataType::Kind::kComposite) return struct_for(type, money_scale);
    if (type.kind != DataType::Kind::kArray || part.delimiter != ',') return {};
    return {.kind = kArray, .parts = {type_for(part, name, money_scale)}};
  }
  if (type.oid == kNumericOid) return decimal_named(name);
  if (type.oid == kMoneyOid)
    return {money_scale == 2 ? kMoney : kDecimal, kDigitsOfMoney, money_scale};
  const auto* found =
      std::ranges::find(kPlainTypes, type.oid, [](auto each) { return each.first; });
  return {found != kPlainTypes.end() ? found->second : kString};
}

}  // namespace

int Type::count_fields() const {
  int count = kind == kStruct ? static_cast<int>(parts.size()) : 0;
  for (const Type& part : parts) count += part.count_fields();
  return count;
}

// Clang 16 crashes on the defaulted one.
bool Type::operator==(const Type& other) const {
  return kind == other.kind && precision == other.precision && scale == other.scale &&
         name == other.name && stored_name == other.stored_name && parts == other.parts;
}
// NOLINTEND(misc-no-recursion)

Type Type::of(const Column& column) {
  return type_for(column.type, column.type.name, column.money_scale);
}

bool Names::take(std::string_view name) {
  static const std::locale unicode("C.UTF-8");
  std::wstring folded = arrow::util::UTF8ToWideString(mended(name)).ValueOrDie();
  for (wchar_t& letter : folded) letter = std::tolower(std::toupper(letter, unicode), unicode);
  std::erase(folded, L'\u0307');  // the dot that readers keep of a capital I with one
  return taken_.insert(folded).second;
}

std::string Names::take_like(std::string name, uint64_t number) {
  while (!take(name)) name += fmt::format("_{}", number);
  return name;
}

std::string Names::take_stored(const std::string& name, uint64_t number) {
  const bool is_allowed = name.find_first_of(" ,;{}()\n\t=") == std::string::npos;
  return is_allowed && take(name) ? name : take_like(fmt::format("col-{}", number), number);
}

}  // namespace wal2json::command::delta
