#include "wal2json/options/setting.h"

#include <algorithm>
#include <array>

#include "wal2json/options/value_parsers.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

// The error for `a=1,b=2` and the like. If that were read as one value, b would silently be
// ignored.
OptionError run_together(const std::string& name) {
  return {OptionError::Kind::kInvalidValue,
          {.message = "the value of " + in_quotes(name) + " runs into what follows it",
           .hint = "Put only white space between items, and quotes around a value that has an "
                   "equals sign or ends in a semicolon."}};
}

// Double quotes around a publication's name keep its capitals, so they stay part of the value.
bool is_quoted_publication(std::string_view name, std::string_view value) {
  return name == "publication-names" && value.starts_with('"') &&
         value.find(',') == std::string_view::npos;
}

class SettingReader {
 public:
  explicit SettingReader(std::string_view text) : rest_(trim_front(text)) {}

  bool done() const { return rest_.empty(); }

  Argument next() {
    Argument argument{.name = name()};
    rest_ = trim_front(rest_);
    if (rest_.starts_with('=')) {
      rest_.remove_prefix(1);
      argument.value = value(argument.name);
    }
    rest_ = trim_front(rest_);
    return argument;
  }

 private:
  bool at_item_end(size_t offset) const {
    return offset == rest_.size() || is_space(rest_[offset]);
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string name() {
    size_t end = 0;
    while (!at_item_end(end) && rest_[end] != '=') ++end;
    std::string name(take(end));
    std::ranges::transform(name, name.begin(), to_lower);
    return name;
  }

  std::string value(const std::string& name) {
    // In `a= b=1` the value of a is empty; in `a = b` it is b.
    if (at_item_end(0) && next_word_has_equals_sign()) return "";
    rest_ = trim_front(rest_);
    if (rest_.starts_with('\'') || rest_.starts_with('"')) {
      const size_t end = end_of_quotes(0, name);
      if (at_item_end(end) && !is_quoted_publication(name, rest_.substr(0, end)))
        return unquote(take(end));
    }
    return std::string(take(end_of_bare_value(name)));
  }

  bool next_word_has_equals_sign() const {
    const std::string_view next = trim_front(rest_);
    return next.substr(0, next.find_first_of(" \t\n\r'\"")).find('=') != std::string_view::npos;
  }

  // A bare value is passed on as written, so that a list keeps its own escapes and quoted names.
  size_t end_of_bare_value(const std::string& name) const {
    size_t end = 0;
    while (!at_item_end(end) || value_goes_on(end)) {
      if (rest_[end] == '=') throw run_together(name);
      const char before = end == 0 ? ',' : rest_[end - 1];
      if (rest_[end] == '"' && (before == '.' || before == ',' || is_space(before))) {
        end = end_of_quotes(end, name);
      } else if (is_space(rest_[end])) {
        end = rest_.size() - trim_front(rest_.substr(end)).size();
      } else {
        end = std::min(end + (rest_[end] == '\\' ? 2 : 1), rest_.size());
      }
    }
    if (end > 0 && rest_[end - 1] == ';') throw run_together(name);
    return end;
  }

  // Whether the white space at this offset is inside a value, as it is in `a.b, c.d` and `64 MB`.
  bool value_goes_on(size_t space) const {
    const std::string_view next = trim_front(rest_.substr(space));
    if (space == 0 || next.empty()) return false;
    const std::string_view word = next.substr(0, next.find_first_of(kSpaces));
    const auto is_word = [&](std::string_view unit) { return equal_ignoring_case(unit, word); };
    return rest_[space - 1] == ',' ||
           (is_digit(rest_[space - 1]) &&
            std::ranges::any_of(std::array{"B", "kB", "MB", "GB"}, is_word));
  }

  // As in SQL, a quote inside quotes is doubled.
  size_t end_of_quotes(size_t opening, const std::string& name) const {
    const char quote = rest_[opening];
    size_t end = opening;
    do {
      end = rest_.find(quote, end + 1);
      if (end == std::string_view::npos) {
        throw OptionError(OptionError::Kind::kInvalidValue,
                          {.message = "the value of " + in_quotes(name) + " has no closing quote"});
      }
    } while (++end < rest_.size() && rest_[end] == quote);
    return end;
  }

  static std::string unquote(std::string_view quoted) {
    std::string text;
    for (size_t index = 1; index + 1 < quoted.size(); ++index) {
      text += quoted[index];
      if (quoted[index] == quoted.front()) ++index;
    }
    return text;
  }

  std::string_view rest_;
};

}  // namespace

std::vector<Argument> split_setting(std::string_view setting) {
  std::vector<Argument> arguments;
  for (SettingReader reader(setting); !reader.done();) arguments.push_back(reader.next());
  return arguments;
}

}  // namespace wal2json
