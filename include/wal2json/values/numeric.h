#pragma once

#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Writes what numeric_out gives. `stored` is the value as it lies on disk, after its length
// header; pg_upgrade keeps that layout the same in every server version.
void put_numeric(Buffer& out, std::string_view stored);

}  // namespace wal2json
