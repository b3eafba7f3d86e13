// The types of pgvector. Another extension may have one of the same name, whose values do not fit.

#include "command/base/text.h"
#include "command/encodings/debezium/values.h"

namespace wal2json::command::debezium {
namespace {

// Calls `put` with each item of a list that is between these marks, until it gives false.
bool put_items(std::string& out, std::string_view list, std::string_view marks, auto put) {
  if (list.size() < 2 || list.front() != marks.front() || list.back() != marks.back()) return false;
  out += '[';
  for (list = list.substr(1, list.size() - 2); !list.empty();) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), item.size() + 1));
    if (out.back() != '[') out += ',';
    if (!put(item)) return false;
  }
  out += ']';
  return true;
}

bool put_component(std::string& out, std::string_view number) {
  float parsed = 0;
  const bool is_number = !number.empty() && is_digit(number.back()) &&
                         std::from_chars(number.begin(), number.end(), parsed).ptr == number.end();
  return is_number && put_float(out, number, 0);
}

// Debezium has only 16 bits for it.
bool put_index(std::string& out, std::string_view digits) {
  out += digits;
  return parse_number(digits).value_or(UINT64_MAX) <= INT16_MAX;
}

}  // namespace

// From [1,2.5].
bool put_vector(std::string& out, std::string_view value, int) {
  return put_items(out, bare(value), "[]",
                   [&](std::string_view item) { return put_component(out, item); });
}

// From {1:1.5,3:2}/5. Connect writes a map whose keys are no strings as a list of pairs.
bool put_sparse_vector(std::string& out, std::string_view value, int) {
  const std::string_view text = bare(value);
  const size_t slash = text.rfind('/');
  out += R"({"dimensions":)";
  if (slash == std::string_view::npos || !put_index(out, text.substr(slash + 1))) return false;
  const bool fits =
      put_items(out += R"(,"vector":)", text.substr(0, slash), "{}", [&](std::string_view item) {
        const size_t colon = item.find(':');
        const bool is_pair = colon != std::string_view::npos &&
                             put_index(out += '[', item.substr(0, colon)) &&
                             put_component(out += ',', item.substr(colon + 1));
        out += ']';
        return is_pair;
      });
  out += '}';
  return fits;
}

}  // namespace wal2json::command::debezium
