#pragma once

// A log is a destination that keeps every change: an encoding, and a sink for its bytes.

#include "command/encodings/formats.h"

namespace wal2json::command {

// `context` has the stream's name, its database and whether it sends truncates.
std::unique_ptr<Destination> make_log(std::unique_ptr<Sink> sink, const Format& format,
                                      Context context);

}  // namespace wal2json::command
