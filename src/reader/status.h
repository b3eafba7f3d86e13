#pragma once

// The commands that only look: "check" and "status". Their findings go to standard output.

#include "reader/stream/settings.h"

namespace wal2json::reader {

// Gives whether it has found no error.
bool check(const Settings& settings);

// Gives whether no slot is lost.
bool status(const Settings& settings, bool as_json);

}  // namespace wal2json::reader
