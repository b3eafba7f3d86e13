#pragma once

// Debezium's change events, made from format 3. docs/debezium.md lists where they differ.

#include "reader/encodings/encoding.h"

namespace wal2json::reader::debezium {

std::unique_ptr<Encoding> make_encoding_with_schemas(Destination& destination, Context& context);
std::unique_ptr<Encoding> make_plain_encoding(Destination& destination, Context& context);

}  // namespace wal2json::reader::debezium
