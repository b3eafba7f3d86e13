#include "plugin/server/tuple.h"

#include "plugin/server/memory.h"

namespace wal2json {
namespace {

Storage::Kind kind_of(const FormData_pg_attribute* attribute) {
  if (attribute->attlen == -1) return Storage::Kind::kVarlena;
  if (!attribute->attbyval) return Storage::Kind::kByReference;
  if (attribute->attlen == 8) return Storage::Kind::kEightBytes;
  return attribute->attlen == 4 ? Storage::Kind::kFourBytes : Storage::Kind::kShorter;
}

// Returns the value that comes next in `data`, and moves `offset` past it.
[[gnu::always_inline]] inline Datum take_value(const char* data, size_t& offset,
                                               const Storage& storage) {
  // Padding is zeros, and a value with a one-byte header has none before it.
  if (storage.kind == Storage::Kind::kVarlena && VARATT_IS_1B(data + offset)) {
    const char* value = data + offset;
    offset += VARATT_IS_1B_E(value) ? VARSIZE_EXTERNAL(value) : VARSIZE_1B(value);
    return PointerGetDatum(value);
  }
  offset = (offset + storage.alignment_mask) & ~size_t{storage.alignment_mask};
  const char* value = data + offset;
  if (storage.kind == Storage::Kind::kEightBytes) {
    offset += 8;
    return fetch_att(value, true, 8);
  }
  if (storage.kind == Storage::Kind::kFourBytes) {
    offset += 4;
    return fetch_att(value, true, 4);
  }
  offset = att_addlength_pointer(offset, storage.length, value);
  return fetch_att(value, storage.kind == Storage::Kind::kShorter, storage.length);
}

template <bool kHasNulls>
void take_values(HeapTupleHeader header, std::span<const Storage> storage, Cell* cell) {
  const char* data = reinterpret_cast<const char*>(header) + header->t_hoff;
  const bits8* next_bits = header->t_bits;
  unsigned present = 1;  // the bits that are left of one byte, under a bit that marks their end
  size_t offset = 0;
  for (const Storage& each : storage) {
    if (kHasNulls && present == 1) present = *next_bits++ | 0x100U;
    if (kHasNulls && (std::exchange(present, present >> 1) & 1) == 0) {
      cell->is_null = true;
      cell->value = 0;
    } else {
      cell->value = take_value(data, offset, each);
      cell->is_null = false;
    }
    ++cell;
  }
}

}  // namespace

std::span<const Storage> storage_of(TupleDesc descriptor, Arena& arena) {
  const auto storage = temporary_array<Storage>(static_cast<size_t>(descriptor->natts));
  for (size_t index = 0; index < storage.size(); ++index) {
    const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, static_cast<int>(index));
    const auto alignment = att_align_nominal(1, attribute->attalign);
    storage[index] = {kind_of(attribute), static_cast<uint8_t>(alignment - 1), attribute->attlen};
  }
  return arena.share_array(storage);
}

Tuple::Tuple() {
  for (size_t index = 0; index < cells_.size(); ++index) {
    cells_[index].column = static_cast<ColumnIndex>(index);
  }
}

void Tuple::take_apart(HeapTuple tuple, TupleDesc descriptor, std::span<const Storage> storage) {
  count_ = storage.size();
  const auto stored =
      storage.first(std::min<size_t>(count_, HeapTupleHeaderGetNatts(tuple->t_data)));
  if (HeapTupleHasNulls(tuple)) {
    take_values<true>(tuple->t_data, stored, cells_.data());
  } else {
    take_values<false>(tuple->t_data, stored, cells_.data());
  }
  // A row can be older than its table's last columns.
  for (size_t index = stored.size(); index < count_; ++index) {
    Cell& cell = cells_[index];
    cell.value = getmissingattr(descriptor, static_cast<int>(index + 1), &cell.is_null);
  }
  if (HeapTupleHasExternal(tuple)) [[unlikely]] {
    resolve_pointers(storage);
  }
}

void Tuple::resolve_pointers(std::span<const Storage> storage) {
  for (size_t index = 0; index < count_; ++index) {
    unchanged_[index] = false;
    if (is_null(index) || storage[index].kind != Storage::Kind::kVarlena) continue;
    const char* stored = DatumGetPointer(value(index));
    if (VARATT_IS_EXTERNAL_ONDISK(stored)) {
      has_unchanged_ = unchanged_[index] = true;
    } else if (VARATT_IS_EXTERNAL_INDIRECT(stored)) {
      // The server put a changed value together in memory. Detoasting would copy it.
      varatt_indirect redirect;
      VARATT_EXTERNAL_GET_POINTER(redirect, stored);
      cells_[index].value = PointerGetDatum(redirect.pointer);
    }
  }
}

void Tuple::fill_from(const Tuple& old) {
  if (!has_unchanged_) return;
  for (size_t index = 0; index < count_; ++index) {
    if (!unchanged_[index] || !old.has_value(index)) continue;
    cells_[index].value = old.value(index);
    unchanged_[index] = false;
  }
}

}  // namespace wal2json
