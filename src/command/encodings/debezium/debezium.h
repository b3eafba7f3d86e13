#pragma once

// Debezium's change events, made from format 3. docs/command/kafka.md lists where they differ.

#include "command/encodings/encoding.h"

namespace wal2json::command::debezium {

std::unique_ptr<Encoding> make_encoding_with_schemas(Sink& sink, Context& context);
std::unique_ptr<Encoding> make_plain_encoding(Sink& sink, Context& context);

}  // namespace wal2json::command::debezium
