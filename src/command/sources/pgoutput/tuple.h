#pragma once

// One row as the text of its values, from pgoutput or from COPY. It is what CellPicker takes.

#include <array>
#include <span>
#include <string_view>

#include "wal2json/format/events.h"

namespace wal2json::command::pgoutput {

// The command's model has a Table, a Change and a Cell of its own.
namespace core = ::wal2json;

// A Value is the address of a std::string_view.
inline Value value_of(const std::string_view& text) {
  return reinterpret_cast<Value>(&text);
}

inline std::string_view text_of(Value value) {
  return *reinterpret_cast<const std::string_view*>(value);  // NOLINT(performance-no-int-to-ptr)
}

class Tuple {
 public:
  Tuple() = default;
  Tuple(const Tuple&) = delete;
  Tuple& operator=(const Tuple&) = delete;

  void reset(bool exists) {
    exists_ = exists;
    has_unchanged_ = false;
    size_ = 0;
  }

  // There is room for kMaxColumns.
  void add(std::string_view text) { add_cell(text, false, false); }
  void add_null() { add_cell({}, true, false); }
  void add_unchanged() { add_cell({}, false, has_unchanged_ = true); }

  void replace(size_t place, std::string_view text) { texts_[place] = text; }

  // Takes the values that are unchanged from the old row, where that has them.
  void fill_from(const Tuple& old) {
    for (size_t place = 0; has_unchanged_ && old.exists_ && place < size_; ++place) {
      if (!is_unchanged_[place] || !old.has_value(place)) continue;
      texts_[place] = old.texts_[place];
      is_unchanged_[place] = false;
    }
  }

  bool exists() const { return exists_; }
  size_t size() const { return size_; }
  bool may_have_unchanged() const { return has_unchanged_; }
  std::span<const core::Cell> cells() const { return {cells_.data(), size_}; }

  bool is_null(size_t place) const { return cells_[place].is_null; }
  bool is_unchanged(size_t place) const { return is_unchanged_[place]; }
  bool has_value(size_t place) const { return !is_null(place) && !is_unchanged(place); }
  Value value(size_t place) const { return cells_[place].value; }
  std::string_view text(size_t place) const { return texts_[place]; }

 private:
  void add_cell(std::string_view text, bool is_null, bool is_unchanged) {
    texts_[size_] = text;
    cells_[size_] = {value_of(texts_[size_]), static_cast<ColumnIndex>(size_), is_null};
    is_unchanged_[size_++] = is_unchanged;
  }

  bool exists_ = false;
  bool has_unchanged_ = false;
  size_t size_ = 0;
  std::array<std::string_view, kMaxColumns> texts_;
  std::array<core::Cell, kMaxColumns> cells_{};
  std::array<bool, kMaxColumns> is_unchanged_{};
};

}  // namespace wal2json::command::pgoutput
