#include "command/model/literals.h"

#include <algorithm>
#include <array>

namespace wal2json::command {

bool Literal::next() {
  if (rest_.empty()) return false;
  is_item_ = !is_item_ && is_inside_ && starts_item();
  if (is_item_) {
    read_item();
    return true;
  }
  mark_ = rest_.front();
  rest_.remove_prefix(1);
  is_inside_ = kind_ == 'a' ? is_inside_ || mark_ == '{'
                            : mark_ == '(' || mark_ == '[' || (is_inside_ && mark_ == ',');
  return true;
}

// Only an array has no empty items.
bool Literal::starts_item() const {
  return kind_ != 'a' || (rest_[0] != '{' && rest_[0] != '}' && rest_[0] != delimiter_);
}

void Literal::read_item() {
  if (rest_.starts_with('"')) return read_quoted();
  const std::array ends = kind_ == 'a' ? std::array{delimiter_, '}', '}'}
                                       : std::array{',', ')', kind_ == 'c' ? ')' : ']'};
  const std::string_view text(rest_.begin(), std::ranges::find_first_of(rest_, ends));
  rest_.remove_prefix(text.size());
  item_ = text == (kind_ == 'a' ? "NULL" : "") ? std::nullopt : std::optional(text);
}

void Literal::read_quoted() {
  unquoted_.clear();
  size_t place = 1;
  for (; place < rest_.size(); ++place) {
    const bool has_more = place + 1 < rest_.size();
    const bool is_doubled = rest_[place] == '"' && has_more && rest_[place + 1] == '"';
    if (rest_[place] == '"' && !is_doubled) break;
    if (is_doubled || (rest_[place] == '\\' && has_more)) ++place;
    unquoted_ += rest_[place];
  }
  rest_.remove_prefix(std::min(place + 1, rest_.size()));
  item_ = unquoted_;
}

}  // namespace wal2json::command
