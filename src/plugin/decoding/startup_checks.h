#pragma once

// Checks the options against the server, the slot and the current catalog. It runs before anything
// is consumed, so a refusal loses nothing.

#include "plugin/server/server.h"

#include "wal2json/options/options.h"

namespace wal2json {

void check_at_startup(const LogicalDecodingContext* context, const Options& options);

}  // namespace wal2json
