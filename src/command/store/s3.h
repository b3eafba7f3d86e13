#pragma once

// A store in S3, or in any server that speaks its protocol and honours conditional writes.

#include "command/store/store.h"

namespace wal2json::command {

std::unique_ptr<Store> open_s3(const std::string& location);

}  // namespace wal2json::command
