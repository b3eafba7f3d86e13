#pragma once

// One tuple, taken apart into its values, which stay where the server has them. A pointer to a
// value that is stored out of line is never followed.

#include "plugin/server/server.h"

namespace wal2json {

class Tuple {
 public:
  // `tuple` may be null.
  void load(HeapTuple tuple, TupleDesc descriptor) {
    exists_ = tuple != nullptr;
    has_unchanged_ = false;
    if (!exists_) return;
    heap_deform_tuple(tuple, descriptor, values_.data(), nulls_.data());
    if (HeapTupleHasExternal(tuple)) [[unlikely]] {
      resolve_pointers(descriptor);
    }
  }

  // Takes the unchanged values that `old` has.
  void fill_from(const Tuple& old);

  bool exists() const { return exists_; }
  Datum value(size_t index) const { return values_[index]; }
  bool is_null(size_t index) const { return nulls_[index]; }

  // The WAL has only a pointer to such a value, and what that pointed to may be gone by now.
  bool is_unchanged(size_t index) const { return has_unchanged_ && unchanged_[index]; }

  bool has_value(size_t index) const { return exists_ && !nulls_[index] && !is_unchanged(index); }

 private:
  void resolve_pointers(TupleDesc descriptor);

  bool exists_ = false;
  bool has_unchanged_ = false;
  size_t count_ = 0;  // set with has_unchanged_
  std::array<bool, MaxHeapAttributeNumber> nulls_;
  std::array<bool, MaxHeapAttributeNumber> unchanged_;
  std::array<Datum, MaxHeapAttributeNumber> values_;
};

}  // namespace wal2json
