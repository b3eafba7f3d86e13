#pragma once

#include <cstddef>

#include "wal2json/json/buffer.h"

namespace wal2json {

// The text from `start` to the end of `out` is one element of an array whose delimiter is a comma.
// Quotes it in place, if array_out would.
void quote_array_element(Buffer& out, size_t start);

}  // namespace wal2json
