#pragma once

// The callbacks through which the server drives decoding. Each leads to the Run that the startup
// callback made, and does nothing if there is none.

#include "plugin/server/server.h"

namespace wal2json {

void register_callbacks(OutputPluginCallbacks& callbacks);

}  // namespace wal2json
