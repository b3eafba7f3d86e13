#pragma once

// The SQL functions of the extension. Each takes its options as the slot functions do.

#include "plugin/server/server.h"

namespace wal2json {

Datum snapshot_function(FunctionCallInfo fcinfo);
Datum tables_function(FunctionCallInfo fcinfo);
Datum check_function(FunctionCallInfo fcinfo);

}  // namespace wal2json
