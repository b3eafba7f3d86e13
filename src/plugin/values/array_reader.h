#pragma once

// Walks one array value, element by element, for both its literal and its JSON form. It reads the
// elements where they lie, and looks nothing up.

#include "plugin/server/server.h"

#include "wal2json/format/table.h"

namespace wal2json {

struct ElementStorage {
  int16 length;
  bool by_value;
  char alignment;

  explicit ElementStorage(const FormData_pg_type& type)
      : length(type.typlen), by_value(type.typbyval), alignment(type.typalign) {}
};

struct ArraySyntax {
  char open;
  char close;
  std::string_view null;
};

class ArrayReader {
 public:
  ArrayReader(Value value, ElementStorage storage)
      : array_(DatumGetArrayTypeP(value)),
        storage_(storage),
        next_(ARR_DATA_PTR(array_)),
        present_(ARR_NULLBITMAP(array_)) {}

  std::span<const int> lengths() const { return {ARR_DIMS(array_), dimensions()}; }
  std::span<const int> lower_bounds() const { return {ARR_LBOUND(array_), dimensions()}; }

  bool counts_from_one() const {
    return std::ranges::all_of(lower_bounds(), [](int bound) { return bound == 1; });
  }

  // NOLINTNEXTLINE(misc-no-recursion): an array has at most six dimensions
  void put(Buffer& out, const ArraySyntax& syntax, auto put_element, size_t dimension = 0) {
    const int length = dimensions() > 0 ? lengths()[dimension] : 0;
    out.put(syntax.open);
    for (int index = 0; index < length; ++index) {
      if (index > 0) out.put(',');
      if (dimension + 1 < dimensions()) {
        put(out, syntax, put_element, dimension + 1);
      } else if (next_is_present()) {
        put_element(take());
      } else {
        out.put(syntax.null);
      }
    }
    out.put(syntax.close);
  }

 private:
  size_t dimensions() const { return static_cast<size_t>(ARR_NDIM(array_)); }

  bool next_is_present() {
    const size_t index = index_++;
    return present_ == nullptr || (present_[index / 8] >> index % 8 & 1) != 0;
  }

  Value take() {
    const Value value = fetch_att(next_, storage_.by_value, storage_.length);
    next_ = att_addlength_pointer(next_, storage_.length, next_);
    next_ = reinterpret_cast<char*>(att_align_nominal(next_, storage_.alignment));
    return value;
  }

  ArrayType* array_;
  ElementStorage storage_;
  char* next_;
  const bits8* present_;
  size_t index_ = 0;
};

}  // namespace wal2json
