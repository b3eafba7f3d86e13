#pragma once

// The encodings that pass the plugin's own lines on.

#include "command/encodings/encoding.h"

namespace wal2json::command {

// Any of its formats, a line for each change.
std::unique_ptr<Encoding> make_line_encoding(Sink& sink);

// Format 3, with a topic for each table and a key for each row.
std::unique_ptr<Encoding> make_keyed_encoding(Sink& sink);

}  // namespace wal2json::command
