#include "command/base/json.h"

#include <simdjson.h>

#include "command/base/error.h"

namespace wal2json::command::json {
namespace {

// The length of the string that `text` starts with, its quotes included.
size_t string_length(std::string_view text) {
  for (size_t end = text.find('"', 1); end != std::string_view::npos;
       end = text.find('"', end + 1)) {
    const size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return end + 1;
  }
  return text.size();
}

size_t value_length(std::string_view text) {
  size_t depth = 0;
  for (size_t end = 0; end < text.size(); ++end) {
    switch (text[end]) {
      case '"': end += string_length(text.substr(end)) - 1; break;
      case '{':
      case '[': ++depth; break;
      case '}':
      case ']':
        if (depth-- == 0) return end;
        break;
      case ',':
        if (depth == 0) return end;
        break;
      default: break;
    }
  }
  return text.size();
}

// Takes `mark` off the front, with the white space around it.
bool skip(std::string_view& text, char mark) {
  text = trim_front(text);
  if (!text.starts_with(mark)) return false;
  text = trim_front(text.substr(1));
  return true;
}

std::string_view take_value(std::string_view& text) {
  const std::string_view value = text.substr(0, value_length(text));
  text.remove_prefix(value.size());
  if (!skip(text, ',')) text = {};
  return trim(value);
}

Error mismatch(std::string_view expected, std::string_view value) {
  return {Error::kPermanent, fmt::format("expected {} in JSON, but found {}", expected,
                                         value.empty() ? "nothing" : value.substr(0, 80))};
}

}  // namespace

Members::Members(std::string_view object) : rest_(object) {
  if (!skip(rest_, '{')) rest_ = {};
}

bool Members::next_name(std::string_view& name) {
  if (!rest_.starts_with('"')) return false;
  const size_t length = string_length(rest_);
  name = rest_.substr(1, std::max<size_t>(length, 2) - 2);
  rest_.remove_prefix(length);
  return skip(rest_, ':');
}

std::string_view Members::next_value() {
  return take_value(rest_);
}

bool Members::next(Member& member) {
  const char* start = rest_.data();
  if (!next_name(member.name)) return false;
  member.value = next_value();
  member.text = {start, member.value.data() + member.value.size()};
  return true;
}

std::string_view Members::skip_to(std::string_view name) {
  for (std::string_view found; next_name(found); next_value()) {
    if (found == name) return rest_;
  }
  return {};
}

std::string_view find(std::string_view object, std::string_view name) {
  std::string_view rest = Members(object).skip_to(name);
  return take_value(rest);
}

std::vector<std::string_view> elements(std::string_view array) {
  std::vector<std::string_view> found;
  if (!skip(array, '[') || array.starts_with(']')) return found;
  while (!array.empty()) found.push_back(take_value(array));
  return found;
}

std::string to_string(std::string_view value) {
  if (value.size() < 2 || !value.starts_with('"')) throw mismatch("a string", value);
  if (value.find('\\') == std::string_view::npos) {
    return std::string(value.substr(1, value.size() - 2));
  }
  simdjson::dom::parser parser;
  std::string text;
  // Formats 1 and 2 are in the database's encoding, and simdjson takes only UTF-8. So it is given
  // just the runs of ASCII, which have all the escapes.
  for (std::string_view rest = value.substr(1, value.size() - 2); !rest.empty();) {
    const bool is_plain = is_ascii(rest.substr(0, 1));
    const auto is_alike = [&](const char& byte) { return is_ascii({&byte, 1}) == is_plain; };
    std::string_view run(rest.begin(), std::ranges::find_if_not(rest, is_alike));
    rest.remove_prefix(run.size());
    if (is_plain && parser.parse(fmt::format(R"("{}")", run)).get(run) != simdjson::SUCCESS) {
      throw mismatch("a string", value);
    }
    text += run;
  }
  return text;
}

// Most escapes are of one character, and need no parser.
void append_string(std::string_view value, std::string& text) {
  constexpr std::string_view kEscaped = "\"\\nrt";
  constexpr std::string_view kMeant = "\"\\\n\r\t";
  if (value.size() < 2 || !value.starts_with('"')) throw mismatch("a string", value);
  std::string_view rest = value.substr(1, value.size() - 2);
  for (size_t mark = 0; (mark = rest.find('\\')) != std::string_view::npos;) {
    const size_t known = mark + 1 < rest.size() ? kEscaped.find(rest[mark + 1]) : kEscaped.npos;
    if (known == kEscaped.npos) {
      text += to_string(fmt::format(R"("{}")", rest));
      return;
    }
    text.append(rest.substr(0, mark)) += kMeant[known];
    rest.remove_prefix(mark + 2);
  }
  text += rest;
}

uint64_t to_number(std::string_view value) {
  if (const auto number = parse_number(value)) return *number;
  throw mismatch("a number", value);
}

Lsn to_lsn(std::string_view value) {
  if (const auto lsn = parse_lsn(to_string(value))) return *lsn;
  throw mismatch("a WAL position", value);
}

bool is_json(std::string_view text) {
  simdjson::dom::parser parser;
  return parser.parse(text.data(), text.size()).error() == simdjson::SUCCESS;
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) < ' ') {
      result.append("\\u00").append(to_hex({&byte, 1}));
      continue;
    }
    if (byte == '"' || byte == '\\') result += '\\';
    result += byte;
  }
  return result += '"';
}

}  // namespace wal2json::command::json
