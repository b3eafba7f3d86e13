#pragma once

// The command "stream": check, copy, follow, and after a passing fault do it all again from the
// destination's last commit. That is also what a new process does, so a crash is no special case.

#include "reader/stream/settings.h"

namespace wal2json::reader {

void stream(const Settings& settings);

}  // namespace wal2json::reader
