#pragma once

// The server's own pgoutput as a source. It needs nothing installed, and gives the plugin's
// records.

#include "command/sources/common/slot_source.h"

namespace wal2json::command {

std::unique_ptr<Source> open_pgoutput_source(SourceSettings settings, Connection sql);

// Removes what --create has made for a slot besides that. Gives whether there was anything.
bool drop_publications_of(Connection& sql, const std::string& slot);

}  // namespace wal2json::command
