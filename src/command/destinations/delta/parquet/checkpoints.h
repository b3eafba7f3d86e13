#pragma once

// A Delta checkpoint: the actions of a log, as a Parquet file.

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "command/store/store.h"

namespace wal2json::command::delta {

// Each action is an object with one member, as a line of a commit is.
std::string checkpoint_bytes(const std::vector<nlohmann::json>& actions);

void read_checkpoint(Store& store, const std::string& key, uint64_t size,
                     const std::function<void(const nlohmann::json&)>& take);

}  // namespace wal2json::command::delta
