#pragma once

#include "plugin/server.h"

#include "wal2json/options/options.h"

namespace wal2json {

// Holds the options against the server, the slot and today's catalog, before anything is consumed.
void check_at_startup(const LogicalDecodingContext* context, const Options& options);

}  // namespace wal2json
