#pragma once

// JSON as slices of its text. A value is never converted on its way through, so a number keeps
// every digit, and a search stops at what it wants: a row's key costs the same however wide the
// row is. These functions never read past the text, but only is_json() finds every flaw in it.

#include <string>
#include <string_view>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command::json {

struct Member {
  std::string_view name;   // without its quotes, and still escaped
  std::string_view value;  // as JSON
  std::string_view text;   // the two together
};

// Walks the object at the start of a text, which may go on past it.
class Members {
 public:
  explicit Members(std::string_view object);
  bool next(Member& member);

  // Stops before the member's value, and gives the text from there on. Empty if there is none.
  std::string_view skip_to(std::string_view name);

 private:
  bool next_name(std::string_view& name);
  std::string_view next_value();

  std::string_view rest_;
};

// A member's value, or an empty text if the object lacks it.
std::string_view find(std::string_view object, std::string_view name);

std::vector<std::string_view> elements(std::string_view array);

// These throw an Error if the value is not of their kind.
std::string to_string(std::string_view value);
void append_string(std::string_view value, std::string& text);
uint64_t to_number(std::string_view value);
Lsn to_lsn(std::string_view value);

bool is_json(std::string_view text);

// Writes text as a JSON string.
std::string quote(std::string_view text);

}  // namespace wal2json::command::json
