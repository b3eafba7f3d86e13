#pragma once

// Passes a Datum of a simple type to the core's writer for it. Each gives the same bytes as the
// type's output function.

#include "plugin/server/server.h"

#include "wal2json/format/table.h"
#include "wal2json/values/hex.h"
#include "wal2json/values/integer.h"
#include "wal2json/values/numeric.h"

extern "C" {
#include "common/shortest_dec.h"
}

namespace wal2json {

static_assert(std::is_same_v<Value, Datum>);

using PutText = void (*)(Buffer&, Value);

// The bytes of a variable-length value. Only a compressed one is copied.
inline std::string_view bytes_of(Value value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (VARATT_IS_1B(stored) && !VARATT_IS_1B_E(stored)) [[likely]] {
    return {VARDATA_1B(stored), VARSIZE_1B(stored) - VARHDRSZ_SHORT};
  }
  if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) [[unlikely]] {
    stored = detoast_attr(stored);
  }
  return {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

inline void put_int2(Buffer& out, Value value) {
  put_integer(out, int32{DatumGetInt16(value)});
}

inline void put_int4(Buffer& out, Value value) {
  put_integer(out, DatumGetInt32(value));
}

inline void put_int8(Buffer& out, Value value) {
  put_integer(out, DatumGetInt64(value));
}

inline void put_oid(Buffer& out, Value value) {
  put_integer(out, DatumGetObjectId(value));
}

inline void put_stored_numeric(Buffer& out, Value value) {
  put_numeric(out, bytes_of(value));
}

// The two float writers are right while extra_float_digits is above 0.
inline void put_float4(Buffer& out, Value value) {
  char* start = out.reserve(FLOAT_SHORTEST_DECIMAL_LEN);
  out.advance_to(start + float_to_shortest_decimal_bufn(DatumGetFloat4(value), start));
}

inline void put_float8(Buffer& out, Value value) {
  if (put_short_decimal(out, DatumGetFloat8(value))) return;
  char* start = out.reserve(DOUBLE_SHORTEST_DECIMAL_LEN);
  out.advance_to(start + double_to_shortest_decimal_bufn(DatumGetFloat8(value), start));
}

inline void put_json_bool(Buffer& out, Value value) {
  out.put_bool(DatumGetBool(value));
}

inline void put_bare_hex(Buffer& out, Value value) {
  put_hex(out, bytes_of(value));
}

// Writes what `kPut` does, and nothing more.
template <PutText kPut>
class Unquoted final : public ValueWriter {
 public:
  [[gnu::flatten]] void write(Buffer& out, Value value) const override { kPut(out, value); }
};

template <PutText kPut>
inline constexpr Unquoted<kPut> kUnquoted;

}  // namespace wal2json
