#pragma once

// Which tables the destination lacks, and copying them. Copies are made while the slot is not being
// read, and each is committed with its token, so the stream that follows has only what they lack.

#include "reader/server/plugin.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

void copy_missing_tables(const Settings& settings, Connection& sql, const Extension& extension,
                         Writer& writer, Metrics& metrics);

}  // namespace wal2json::reader
