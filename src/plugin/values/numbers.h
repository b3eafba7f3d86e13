#pragma once

// Writes numbers as JSON numbers. The result is always valid JSON, for NaN and the infinities too.

#include "plugin/values/datums.h"
#include "wal2json/text.h"

namespace wal2json {

// JSON has no NaN or infinity, so each format has its own stand-in for them.
enum class NonFinite : bool { kNull, kString };

// The text from `start` to the end of `out` is a number as the server prints it.
inline void replace_if_not_finite(Buffer& out, size_t start, NonFinite stand_in) {
  if (is_digit(out.back())) [[likely]] {
    return;
  }
  if (stand_in == NonFinite::kNull) {
    out.replace(start, out.size() - start, "null");
  } else {
    out.replace(start, 0, "\"");
    out.put('"');
  }
}

template <PutText kPut, NonFinite kStandIn>
void put_json_number(Buffer& out, Value value) {
  const size_t start = out.size();
  kPut(out, value);
  replace_if_not_finite(out, start, kStandIn);
}

// Null for a type that is not a number.
template <NonFinite kStandIn>
const ValueWriter* number_writer(Oid type) {
  switch (type) {
    case INT2OID: return &kUnquoted<put_int2>;
    case INT4OID: return &kUnquoted<put_int4>;
    case INT8OID: return &kUnquoted<put_int8>;
    case FLOAT4OID: return &kUnquoted<put_json_number<put_float4, kStandIn>>;
    case FLOAT8OID: return &kUnquoted<put_json_number<put_float8, kStandIn>>;
    case NUMERICOID: return &kUnquoted<put_json_number<put_stored_numeric, kStandIn>>;
    default: return nullptr;
  }
}

}  // namespace wal2json
