#include "command/base/json.h"
#include "command/encodings/debezium/values.h"

namespace wal2json::command::debezium {
namespace {

void put_base64_of(std::string& out, size_t size, auto byte_at) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const size_t start = out.size();
  out.resize(start + (size + 2) / 3 * 4 + 2, '"');
  char* next = &out[start + 1];
  for (size_t index = 0; index < size; index += 3) {
    const bool has_second = index + 1 < size;
    const bool has_third = index + 2 < size;
    const uint32_t bits = byte_at(index) << 16 | (has_second ? byte_at(index + 1) << 8 : 0) |
                          (has_third ? byte_at(index + 2) : 0);
    *next++ = kDigits[bits >> 18];
    *next++ = kDigits[bits >> 12 & 63];
    *next++ = has_second ? kDigits[bits >> 6 & 63] : '=';
    *next++ = has_third ? kDigits[bits & 63] : '=';
  }
}

// Takes an item off the front of an array's or hstore's text, and gives it as JSON.
std::string take_item(std::string_view& text, std::string_view ends) {
  if (!text.starts_with('"')) {
    const std::string_view word = text.substr(0, text.find_first_of(ends));
    text.remove_prefix(word.size());
    return word == "NULL" ? "null" : json::quote(word);
  }
  std::string item;
  size_t index = 1;
  for (; index + 1 < text.size() && text[index] != '"'; ++index) {
    if (text[index] == '\\') ++index;
    item += text[index];
  }
  text.remove_prefix(std::min(text.size(), index + 1));
  return json::quote(item);
}

}  // namespace

void put_base64(std::string& out, std::string_view bytes) {
  put_base64_of(out, bytes.size(),
                [&](size_t index) { return static_cast<uint8_t>(bytes[index]); });
}

static void put_base64_of_hex(std::string& out, std::string_view hex) {
  const auto digit = [&](size_t index) { return (hex[index] + 9 * (hex[index] >> 6)) & 15; };
  put_base64_of(out, hex.size() / 2,
                [&](size_t index) { return digit(2 * index) << 4 | digit(2 * index + 1); });
}

std::string array_from_literal(std::string_view literal, char delimiter) {
  const std::string ends{delimiter, '}'};
  std::string array;
  literal.remove_prefix(std::min(literal.size(), literal.find('{')));  // the bounds
  while (!literal.empty()) {
    const size_t mark = std::string{'{', '}', delimiter}.find(literal.front());
    if (mark == std::string::npos) {
      array += take_item(literal, ends);
    } else {
      array += "[],"[mark];
      literal.remove_prefix(1);
    }
  }
  return array;
}

bool put_text(std::string& out, std::string_view value, int) {
  if (!value.starts_with('"')) return put_json(out, value, 0);
  out += value;
  return true;
}

// JSON on one line has no control character but the tab.
bool put_json(std::string& out, std::string_view value, int) {
  const size_t start = out.size();
  out.resize(start + 2 * value.size() + 2, '"');
  char* next = &out[start + 1];
  for (const char byte : value) {
    if (byte == '"' || byte == '\\' || byte == '\t') *next++ = '\\';
    *next++ = byte == '\t' ? 't' : byte;
  }
  out.resize(next + 1 - out.data());
  return true;
}

// From "a"=>"1", "b"=>NULL.
bool put_hstore(std::string& out, std::string_view value, int) {
  const std::string text = json::to_string(value);
  std::string members;
  for (std::string_view rest = text; !rest.empty();) {
    add_item(members, take_item(rest, "="));
    if (!rest.starts_with("=>")) return false;
    rest.remove_prefix(2);
    add_item(members, take_item(rest, ","), ":");
    if (rest.starts_with(", ")) rest.remove_prefix(2);
  }
  return put_json(out, fmt::format("{{{}}}", members), 0);
}

bool put_bytes(std::string& out, std::string_view value, int) {
  put_base64_of_hex(out, bare(value).substr(sizeof R"(\\x)" - 1));
  return true;
}

// As a number, little-endian, with no bytes of zero at its end.
bool put_bits(std::string& out, std::string_view value, int) {
  std::string_view bits = bare(value);
  bits.remove_prefix(std::min(bits.size(), bits.find('1')));
  std::string bytes((bits.size() + 7) / 8, '\0');
  for (size_t place = 0; place < bits.size(); ++place) {
    char& byte = bytes[place / 8];
    if (bits[bits.size() - 1 - place] == '1') byte = static_cast<char>(byte | 1 << place % 8);
  }
  put_base64(out, bytes);
  return true;
}

}  // namespace wal2json::command::debezium
