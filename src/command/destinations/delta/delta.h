#pragma once

// Delta Lake tables with the source's current rows. This destination is a module of its own, so
// only those who use it load Apache Arrow.

#include <memory>
#include <string>

#include "command/model/destination.h"

namespace wal2json::command {

struct DeltaSettings {
  std::string location;  // as for open_store
  uint64_t file_size = 0;
  Milliseconds file_age{};
  Milliseconds retention = std::chrono::days(7);

  bool operator==(const DeltaSettings&) const = default;
};

// The module's one entry. The caller owns the result.
extern "C" Destination* wal2json_open_delta(const DeltaSettings& settings);

}  // namespace wal2json::command
