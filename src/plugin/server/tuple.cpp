#include "plugin/server/tuple.h"

namespace wal2json {

void Tuple::resolve_pointers(TupleDesc descriptor) {
  count_ = static_cast<size_t>(descriptor->natts);
  for (size_t index = 0; index < count_; ++index) {
    unchanged_[index] = false;
    if (nulls_[index] || TupleDescAttr(descriptor, static_cast<int>(index))->attlen != -1) continue;
    const char* stored = DatumGetPointer(values_[index]);
    if (VARATT_IS_EXTERNAL_ONDISK(stored)) {
      has_unchanged_ = unchanged_[index] = true;
    } else if (VARATT_IS_EXTERNAL_INDIRECT(stored)) {
      // The server put a changed value together in memory. Detoasting would copy it.
      varatt_indirect redirect;
      VARATT_EXTERNAL_GET_POINTER(redirect, stored);
      values_[index] = PointerGetDatum(redirect.pointer);
    }
  }
}

void Tuple::fill_from(const Tuple& old) {
  if (!has_unchanged_) return;
  for (size_t index = 0; index < count_; ++index) {
    if (!unchanged_[index] || !old.has_value(index)) continue;
    values_[index] = old.values_[index];
    unchanged_[index] = false;
  }
}

}  // namespace wal2json
