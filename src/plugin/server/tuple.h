#pragma once

// One tuple, taken apart into its values, which stay where the server has them. A pointer to a
// value that is stored out of line is never followed.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

// How a column's values lie in a tuple. The server's heap_deform_tuple works that out afresh for
// each value, which takes twice as long.
struct Storage {
  enum class Kind : uint8_t { kVarlena, kEightBytes, kFourBytes, kShorter, kByReference };

  Kind kind;
  uint8_t alignment_mask;
  int16 length;
};

std::span<const Storage> storage_of(TupleDesc descriptor, Arena& arena);

class Tuple {
 public:
  Tuple();

  // `tuple` may be null. `storage` was made from `descriptor`.
  void load(HeapTuple tuple, TupleDesc descriptor, std::span<const Storage> storage) {
    exists_ = tuple != nullptr;
    has_unchanged_ = false;
    if (exists_) take_apart(tuple, descriptor, storage);
  }

  // Takes the unchanged values that `old` has.
  void fill_from(const Tuple& old);

  bool exists() const { return exists_; }
  Datum value(size_t index) const { return cells_[index].value; }
  bool is_null(size_t index) const { return cells_[index].is_null; }

  // The WAL has only a pointer to such a value, and what that pointed to may be gone by now.
  bool is_unchanged(size_t index) const { return has_unchanged_ && unchanged_[index]; }
  bool may_have_unchanged() const { return has_unchanged_; }

  bool has_value(size_t index) const { return exists_ && !is_null(index) && !is_unchanged(index); }

  // Each cell's column is its place in the tuple.
  Row cells() const { return {cells_.data(), count_}; }

 private:
  void take_apart(HeapTuple tuple, TupleDesc descriptor, std::span<const Storage> storage);
  void resolve_pointers(std::span<const Storage> storage);

  bool exists_ = false;
  bool has_unchanged_ = false;
  size_t count_ = 0;
  std::array<bool, MaxHeapAttributeNumber> unchanged_;
  std::array<Cell, MaxHeapAttributeNumber> cells_;
};

}  // namespace wal2json
