// JSON as slices, against nlohmann-json.

#include <set>

#include "command/base/json.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

// Each level reads all that is below it again.
constexpr int kDeepestComparison = 4;

void compare(std::string_view text, const Json& expected, int depth);

Json compared(std::string_view text, int depth) {
  Json value = Json::parse(text);
  if (depth < kDeepestComparison) compare(text, value, depth + 1);
  return value;
}

Json rebuilt_object(std::string_view text, int depth) {
  Json object = Json::object();
  std::set<std::string_view> seen;
  json::Members members(text);
  for (json::Member member; members.next(member);) {
    if (seen.insert(member.name).second) REQUIRE(json::find(text, member.name) == member.value);
    const std::string name = Json::parse(fmt::format(R"("{}")", member.name));
    object[name] = compared(member.value, depth);
  }
  return object;
}

Json rebuilt_array(std::string_view text, int depth) {
  Json array = Json::array();
  for (const std::string_view element : json::elements(text)) {
    array.push_back(compared(element, depth));
  }
  return array;
}

void compare(std::string_view text, const Json& expected, int depth) {
  if (expected.is_object()) REQUIRE(rebuilt_object(text, depth) == expected);
  if (expected.is_array()) REQUIRE(rebuilt_array(text, depth) == expected);
  if (expected.is_string()) REQUIRE(json::to_string(text) == expected.get<std::string>());
  if (expected.is_number_unsigned()) REQUIRE(json::to_number(text) == expected.get<uint64_t>());
}

void check_slices_stay_inside(std::string_view input) {
  json::Members members(input);
  for (json::Member member; members.next(member);) {
    REQUIRE(is_slice_of(input, member.text) && is_slice_of(member.text, member.value));
  }
  for (const std::string_view element : json::elements(input)) REQUIRE(is_slice_of(input, element));
}

}  // namespace

void check_json(std::string_view input) {
  check_slices_stay_inside(input);
  REQUIRE(json::to_string(json::quote(input)) == input);
  if (is_utf8(input)) REQUIRE(Json::parse(json::quote(input)).get<std::string>() == input);
  if (is_strict_json(input)) return compare(trim(input), Json::parse(input), 0);
  REQUIRE(!json::is_json(input));
  try {
    REQUIRE(json::to_string(input).size() < input.size());
  } catch (const Error& error) {
    REQUIRE(error.kind == Error::kPermanent);
  }
}

}  // namespace wal2json::command::fuzz
