#pragma once

// Nests a `json` value in a record. Whatever the value holds, the record stays one line that any
// parser can read.

#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Writes the text of a valid `json` value as part of a one-line record, or null if it would break
// a consumer's parser. Returns false if the text cannot be read back exactly from that.
bool put_nested_json(Buffer& out, std::string_view json);

}  // namespace wal2json
