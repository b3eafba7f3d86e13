#pragma once

// What the command line says of calls of a URL or a program.

#include "command/app/arguments.h"

namespace wal2json::command {

// Throws an Error of the kind kUsage.
CallSettings call_from(const Arguments& arguments);

// Each pipeline that has no --state gets a folder in this one.
std::string default_state_folder();

}  // namespace wal2json::command
