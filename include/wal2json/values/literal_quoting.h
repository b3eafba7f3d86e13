#pragma once

// Quotes an item of an array, composite or range literal in place, exactly when the server would.
// The item is the text from `start` to the end of `out`.

#include <cstddef>

#include "wal2json/json/buffer.h"

namespace wal2json {

// As array_out does where the delimiter is a comma.
void quote_array_element(Buffer& out, size_t start);

// As record_out does.
void quote_record_field(Buffer& out, size_t start);

// As range_out does.
void quote_range_bound(Buffer& out, size_t start);

}  // namespace wal2json
