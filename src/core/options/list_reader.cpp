#include "wal2json/options/list_reader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "wal2json/options/value_parsers.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

// A character that gets into a list by accident, from a shell, a configuration file or a word
// processor. It is read as part of a name, so the user is told of it.
struct Mark {
  std::string_view bytes;
  std::string_view description;
  bool anywhere = false;  // and not only at the start of a name
};

constexpr auto kStrayMarks = std::to_array<Mark>({
    {"'", "a quote"},
    {"\"", "a quote"},
    {"`", "a quote"},
    {"\u2018", "a quote"},
    {"\u201C", "a quote"},
    {"(", "a bracket"},
    {"[", "a bracket"},
    {"{", "a bracket"},
    {";", "a semicolon", true},
    {"\u00A0", "a no-break space", true},
    {"\uFEFF", "a byte order mark"},
});

}  // namespace

ListReader::ListReader(const Argument& argument, Escapes escapes)
    : argument_(argument),
      escapes_(escapes),
      text_(argument.value ? std::string_view(*argument.value) : "") {}

bool ListReader::next() {
  skip_spaces();
  if (position_ == text_.size()) return false;
  if (count_ > 0) ++position_;  // the comma
  if (++count_ > kMaxListEntries) {
    throw OptionError(OptionError::Kind::kLimitExceeded,
                      {.message = "parameter " + in_quotes(argument_.name) + " has more than " +
                                  std::to_string(kMaxListEntries) + " entries"});
  }
  skip_spaces();
  start_ = position_;
  stray_mark_ = {};
  has_extra_dot_ = false;
  return true;
}

std::string_view ListReader::word() {
  while (!at_entry_end(position_)) {
    if (text_[position_++] == '\\') escaped_character();
  }
  finish_entry();
  return entry();
}

QualifiedPattern ListReader::qualified_pattern(size_t parts) {
  QualifiedPattern pattern;
  while (true) {
    const bool last = pattern.size() + 1 == parts;
    std::optional<std::string> quoted = quoted_name(last);
    pattern.push_back(quoted ? NamePattern{{std::move(*quoted)}} : bare_name(last));
    if (at_entry_end(position_)) break;
    ++position_;  // the dot
  }
  finish_entry();
  return pattern;
}

std::optional<uint32_t> ListReader::positive_number() {
  uint32_t number = 0;  // it stays so if there is none, or it is too large
  const char* end =
      std::from_chars(text_.data() + position_, text_.data() + text_.size(), number).ptr;
  position_ = static_cast<size_t>(end - text_.data());
  return number > 0 ? std::optional(number) : std::nullopt;
}

bool ListReader::take(char mark) {
  const bool found = text_.substr(position_).starts_with(mark);
  if (found) ++position_;
  return found;
}

std::string ListReader::sql_name() {
  if (std::optional<std::string> quoted = quoted_name(true)) {
    finish_entry();
    return std::move(*quoted);
  }
  std::string name(word());
  std::ranges::transform(name, name.begin(), to_lower);
  return name;
}

OptionError ListReader::malformed(std::string_view problem, std::string hint) const {
  const size_t end = std::min(text_.find(',', position_), text_.size());
  return unparsable(OptionError::Kind::kInvalidName, argument_, text_,
                    "Entry " + std::to_string(count_) + ", " +
                        in_quotes(trim(text_.substr(start_, end - start_))) + ", " +
                        std::string(problem) + ".",
                    std::move(hint));
}

bool ListReader::at_entry_end(size_t position) const {
  return position == text_.size() || text_[position] == ',' || is_space(text_[position]);
}

void ListReader::skip_spaces() {
  position_ = text_.size() - trim_front(text_.substr(position_)).size();
}

void ListReader::finish_entry() {
  const std::string_view rest = trim_front(text_.substr(position_));
  if (rest.empty() || rest.front() == ',') return;
  throw malformed("has white space inside it",
                  "Put a comma between entries, and a backslash before a space in a name.");
}

char ListReader::hex_byte() {
  const std::string_view digits = text_.substr(position_, 2);
  unsigned char byte = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
  if (end - digits.data() != 2 || byte == 0) {
    throw malformed("has \\x without a byte", "Write two hex digits after \\x, other than 00.");
  }
  position_ += 2;
  return static_cast<char>(byte);
}

char ListReader::escaped_character() {
  if (escapes_ == Escapes::kAlsoHex && take('x')) return hex_byte();
  if (position_ < text_.size()) return text_[position_++];
  throw malformed("ends in a lone backslash", "Write a backslash in a name as two.");
}

// Quotes count only around a whole name. Any other quote is a plain character, as it is in
// the original wal2json.
std::optional<std::string> ListReader::quoted_name(bool last) {
  if (!text_.substr(position_).starts_with('"')) return std::nullopt;
  std::string name;
  size_t after = position_;
  do {
    const size_t closing = text_.find('"', after + 1);
    if (closing == std::string_view::npos) return std::nullopt;
    name += text_.substr(after + 1, closing - after);  // with the quote, in case it is doubled
    after = closing + 1;
  } while (text_.substr(after).starts_with('"'));
  name.pop_back();

  const bool whole = last ? at_entry_end(after) : text_.substr(after).starts_with('.');
  if (!whole) return std::nullopt;
  position_ = after;
  return name;
}

NamePattern ListReader::bare_name(bool last) {
  NamePattern name;
  const size_t start = position_;
  while (!at_entry_end(position_) && (last || text_[position_] != '.')) {
    note_stray_mark(position_ == start);
    has_extra_dot_ |= text_[position_] == '.';
    const char byte = text_[position_++];
    if (byte != '*') {
      name.runs.back() += byte == '\\' ? escaped_character() : byte;
    } else if (name.is_literal() || !name.runs.back().empty()) {
      name.runs.emplace_back();
    }
  }
  return name;
}

void ListReader::note_stray_mark(bool starts_name) {
  for (const Mark& mark : kStrayMarks) {
    if ((starts_name || mark.anywhere) && text_.substr(position_).starts_with(mark.bytes)) {
      stray_mark_ = mark.description;
    }
  }
}

}  // namespace wal2json
