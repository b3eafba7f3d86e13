#pragma once

// The core gives our own SQLSTATEs as text, since the command shares them.

#include "plugin/server/server.h"

namespace wal2json {

constexpr int sqlstate_of(std::string_view code) {
  return MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
}

}  // namespace wal2json
