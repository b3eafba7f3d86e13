#pragma once

// Reads the options of a consumer, and reports what is wrong with them as the server's errors and
// warnings. No C++ exception gets past it.

#include "plugin/server/server.h"

#include "wal2json/options/options.h"

namespace wal2json {

inline constexpr const char* kOptionsSetting = "wal2json.options";

void define_setting();

// Whether warnings, and list entries with too few names, are raised or left in the Options for
// wal2json_check. Any other mistake is always an error.
enum class Mistakes : bool { kReport, kCollect };

// Parses the client's options, a list of DefElem, over the setting's. The result lasts as long as
// `memory`.
const Options& read_options(const List* arguments, MemoryContext memory,
                            Mistakes mistakes = Mistakes::kReport);

}  // namespace wal2json
