#pragma once

// Reads the arguments that all the functions have in common.

#include "plugin/server/server.h"

namespace wal2json {

// The names and values in an array argument, as the list that read_options() takes.
List* option_list(FunctionCallInfo fcinfo, int argument);

// Adds an option, which overrides the user's.
List* with_option(List* options, const char* name, const char* value);

}  // namespace wal2json
