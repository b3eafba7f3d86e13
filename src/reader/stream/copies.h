#pragma once

// Which tables the destination lacks, and copying them. Copies are made while the slot is not being
// read, and each is committed with its token, so the stream that follows has only what they lack.

#include <optional>

#include "reader/server/plugin.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// Of the command's options and the server's defaults for them, as Source::options holds it.
uint64_t digest_of_options(const Settings& settings, Connection& sql);

// If the options are not those that the state was made under, this marks as stale each table that
// they send differently.
void adopt_options(const Settings& settings, Connection& sql,
                   const std::optional<Extension>& extension, Writer& writer);

void copy_missing_tables(const Settings& settings, Connection& sql, const Extension& extension,
                         Writer& writer, Metrics& metrics);

}  // namespace wal2json::reader
