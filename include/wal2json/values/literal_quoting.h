#pragma once

#include <cstddef>

#include "wal2json/json/buffer.h"

// The text from `start` to the end of `out` is one item of a literal. These quote it in place, if
// the server would.
namespace wal2json {

// As array_out does where the delimiter is a comma.
void quote_array_element(Buffer& out, size_t start);

// As record_out does.
void quote_record_field(Buffer& out, size_t start);

}  // namespace wal2json
