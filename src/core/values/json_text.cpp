#include "wal2json/values/json_text.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "wal2json/text.h"
#include "wal2json/values/jsonb.h"

namespace wal2json {
namespace {

// Follows JSON that the server has already validated, a piece at a time.
class Inspector {
 public:
  explicit Inspector(std::string_view json) : json_(json) {}

  // Returns false on anything that parsers commonly refuse.
  bool read_up_to(size_t end) {
    while (position_ < end) {
      const char byte = json_[position_++];
      if (byte == '"') {
        in_string_ = !in_string_;
      } else if (byte == '\\') {
        if (!read_escape()) return false;
      } else if (!in_string_) {
        if (byte == ']' || byte == '}') --depth_;
        if ((byte == '[' || byte == '{') && ++depth_ > kMaxJsonDepth) return false;
      }
    }
    return true;
  }

  bool saw_escape() const { return saw_escape_; }

 private:
  static bool is_high_surrogate(uint32_t unit) { return (unit & 0xfc00) == 0xd800; }
  static bool is_low_surrogate(uint32_t unit) { return (unit & 0xfc00) == 0xdc00; }

  bool skip(std::string_view text) {
    if (!json_.substr(position_).starts_with(text)) return false;
    position_ += text.size();
    return true;
  }

  uint32_t read_code_unit() {
    const std::string_view digits = json_.substr(position_, 4);
    position_ += digits.size();
    uint32_t unit = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
    return unit;
  }

  bool read_escape() {
    saw_escape_ = true;
    if (!skip("u")) {
      ++position_;
      return true;
    }
    const uint32_t unit = read_code_unit();
    if (is_high_surrogate(unit)) return skip("\\u") && is_low_surrogate(read_code_unit());
    return unit != 0 && !is_low_surrogate(unit);
  }

  std::string_view json_;
  size_t position_ = 0;
  int depth_ = 0;
  bool in_string_ = false;
  bool saw_escape_ = false;
};

// Returns whether there was a line break. Valid JSON has them only between its tokens.
bool put_on_one_line(Buffer& out, std::string_view piece) {
  char* const start = out.reserve(piece.size());
  char* const end = std::ranges::transform(piece, start, [](char byte) {
                      return byte == '\n' || byte == '\r' ? ' ' : byte;
                    }).out;
  out.advance_to(end);
  return std::string_view(start, end) != piece;
}

}  // namespace

bool put_nested_json(Buffer& out, std::string_view json) {
  if (out.valid_length(json) < json.size()) {
    out.put("null");
    return false;
  }
  const std::string_view value = trim(json);
  const size_t start = out.size();
  Inspector inspector(value);
  bool altered = value.size() != json.size();
  for (size_t done = 0; done < value.size(); done += Buffer::kPiece) {
    const std::string_view piece = value.substr(done, Buffer::kPiece);
    if (!inspector.read_up_to(done + piece.size())) {
      out.truncate(start);
      out.put("null");
      return false;
    }
    altered |= put_on_one_line(out, piece);
  }
  // A parser gives JSON null as SQL NULL, and a string without the spelling of its escapes.
  return !altered && value != "null" && !(value.starts_with('"') && inspector.saw_escape());
}

}  // namespace wal2json
