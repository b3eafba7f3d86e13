#pragma once

#include "plugin/server.h"

#include "wal2json/options/options.h"

namespace wal2json {

// Defines wal2json.options.
void define_setting();

// Parses the client's options over the setting's, and reports what is wrong with them. The result
// lasts as long as the decoding context.
const Options& read_options(LogicalDecodingContext* context);

}  // namespace wal2json
