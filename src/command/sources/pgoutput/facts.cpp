#include "command/sources/pgoutput/facts.h"

#include <charconv>

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command::pgoutput {
namespace {

template <typename T>
concept List = requires(T list) { list.emplace_back(); };

// The server writes an OID as a string.
template <typename Number>
Number number_in(std::string_view text) {
  if (text.starts_with('"')) text = text.substr(1, text.size() - 2);
  Number number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec == std::errc()) return number;
  throw Error(Error::kPermanent, "a table's description has no number where it needs one");
}

constexpr auto kEveryAction =
    std::array{Action::kInsert, Action::kUpdate, Action::kDelete, Action::kTruncate};

constexpr auto kTreatmentNames =
    std::to_array<std::string_view>({"absent", "send", "hash", "unpublished", "withhold"});

// NOLINTBEGIN(misc-no-recursion): each level is of another type
template <typename T>
void read_json(std::string_view text, T& value) {
  if (text.empty() || text == "null") return;
  if constexpr (std::same_as<T, bool>) {
    value = text == "true";
  } else if constexpr (std::same_as<T, char>) {
    value = json::to_string(text).c_str()[0];
  } else if constexpr (std::integral<T>) {
    value = number_in<T>(text);
  } else if constexpr (std::same_as<T, std::string> ||
                       std::same_as<T, std::optional<std::string>>) {
    value = json::to_string(text);
  } else if constexpr (std::same_as<T, Treatment>) {
    value = static_cast<Treatment>(std::ranges::find(kTreatmentNames, json::to_string(text)) -
                                   kTreatmentNames.begin());
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(json::to_number(text));
  } else if constexpr (std::same_as<T, ActionSet>) {
    for (const Action action : kEveryAction) {
      if (text.find(letter_of(action)) != std::string_view::npos) value.add(action);
    }
  } else if constexpr (List<T>) {
    const std::vector<std::string_view> items = json::elements(text);
    value = T(items.size());
    for (size_t place = 0; place < items.size(); ++place) read_json(items[place], value[place]);
  } else {
    json::Members members(text);
    for (json::Member member; members.next(member);) {
      const auto visit = [&](std::string_view name, auto& field) {
        if (name == member.name) read_json(member.value, field);
      };
      value.fields(visit);
    }
  }
}

template <typename T>
std::string as_json(const T& value) {
  std::string text;
  if constexpr (std::same_as<T, char>) {
    return json::quote(up_to_nul({&value, 1}));
  } else if constexpr (std::integral<T>) {
    return fmt::to_string(value);
  } else if constexpr (std::same_as<T, std::string>) {
    return json::quote(value);
  } else if constexpr (std::same_as<T, std::optional<std::string>>) {
    return value ? json::quote(*value) : "null";
  } else if constexpr (std::same_as<T, Treatment>) {
    return json::quote(kTreatmentNames.at(static_cast<size_t>(value)));
  } else if constexpr (std::is_enum_v<T>) {
    return fmt::to_string(static_cast<int>(value));
  } else if constexpr (std::same_as<T, ActionSet>) {
    for (const Action action : kEveryAction) {
      if (value.contains(action)) text += letter_of(action);
    }
    return json::quote(text);
  } else if constexpr (List<T>) {
    for (const auto& item : value) add_item(text, as_json(item));
    return fmt::format("[{}]", text);
  } else {
    // A field that has its default is left out. That lies at the same offset in a blank one.
    const T blank;
    const auto visit = [&]<typename Field>(std::string_view name, const Field& field) {
      const auto offset =
          reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&value);
      const auto* usual = reinterpret_cast<const char*>(&blank) + offset;
      if (field == *reinterpret_cast<const Field*>(usual)) return;
      add_item(text, fmt::format(R"("{}":{})", name, as_json(field)));
    };
    const_cast<T&>(value).fields(visit);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
    return fmt::format("{{{}}}", text);
  }
}
// NOLINTEND(misc-no-recursion)

template <typename Item, typename Key>
const Item* find_in_sorted(const std::vector<Item>& items, Key Item::*member, Key key) {
  const auto found = std::ranges::lower_bound(items, key, {}, member);
  return found != items.end() && (*found).*member == key ? &*found : nullptr;
}

template <typename Item>
const Item* first_of(const std::vector<Item>& items, auto is_wanted) {
  const auto found = std::ranges::find_if(items, is_wanted);
  return found != items.end() ? &*found : nullptr;
}

}  // namespace

Facts Facts::parse(std::string_view json) {
  Facts facts;
  facts.add(json);
  return facts;
}

void Facts::add(std::string_view json) {
  read_json(json, *this);
}

std::string Facts::json() const {
  return as_json(*this);
}

const ColumnFacts* Facts::column(int number) const {
  return find_in_sorted(columns, &ColumnFacts::number, number);
}

const ColumnFacts* Facts::column(std::string_view column_name) const {
  return first_of(columns, [&](const ColumnFacts& each) { return each.name == column_name; });
}

const TypeFacts* Facts::type(Oid type_oid) const {
  return find_in_sorted(types, &TypeFacts::oid, type_oid);
}

const IndexFacts* Facts::primary_key() const {
  return first_of(indexes, &IndexFacts::is_primary);
}

const IndexFacts* Facts::identity_key() const {
  return first_of(indexes, [&](const IndexFacts& index) {
    return !index.is_deferrable &&
           ((identity == 'd' && index.is_primary) || (identity == 'i' && index.is_chosen));
  });
}

Oid Facts::base_of(Oid type_oid) const {
  for (const TypeFacts* domain = type(type_oid); domain != nullptr && domain->kind == 'd';) {
    domain = type(type_oid = domain->parts.at(0).type);
  }
  return type_oid;
}

std::set<Oid> Facts::types_of(Treatment treatment) const {
  std::set<Oid> found;
  std::vector<Oid> wanted;
  for (const ColumnFacts& each : columns) {
    if (each.treatment == treatment && sent_as != 0) wanted.push_back(each.type);
  }
  while (!wanted.empty()) {
    const TypeFacts* next = type(wanted.back());
    wanted.pop_back();
    if (next == nullptr || !found.insert(next->oid).second) continue;
    for (const TypeFacts::Part& part : next->parts) wanted.push_back(part.type);
  }
  return found;
}

std::vector<TypeFacts> parse_types(std::string_view json) {
  std::vector<TypeFacts> types;
  read_json(json, types);
  return types;
}

ColumnFacts parse_column(std::string_view json) {
  ColumnFacts column;
  read_json(json, column);
  return column;
}

void add_types(std::vector<TypeFacts>& types, const std::vector<TypeFacts>& more) {
  for (const TypeFacts& type : more) {
    const auto place = std::ranges::lower_bound(types, type.oid, {}, &TypeFacts::oid);
    if (place == types.end() || place->oid != type.oid) types.insert(place, type);
  }
}

}  // namespace wal2json::command::pgoutput
