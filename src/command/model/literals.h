#pragma once

// Takes apart the text of an array, a composite, a range or a multirange, as the server prints it.
// Any other text is taken apart somehow, and does no harm.

#include <optional>
#include <string>
#include <string_view>

namespace wal2json::command {

class Literal {
 public:
  // `kind` is 'a' for an array, 'c' for a composite, and any other for a range or a multirange.
  Literal(char kind, char delimiter, std::string_view text)
      : kind_(kind), delimiter_(delimiter), rest_(text) {}

  // Moves on to the next mark, such as a bracket or a comma, or to the next item.
  bool next();

  bool is_item() const { return is_item_; }
  char mark() const { return mark_; }

  // Nothing for NULL, and for a range's open end. It lasts until the next call.
  std::optional<std::string_view> item() const { return item_; }

 private:
  bool starts_item() const;
  void read_item();
  void read_quoted();

  const char kind_;
  const char delimiter_;
  std::string_view rest_;
  bool is_inside_ = false;
  bool is_item_ = false;
  char mark_ = '\0';
  std::optional<std::string_view> item_;
  std::string unquoted_;
};

}  // namespace wal2json::command
