#pragma once

// Digests that nobody can forge. Each gives 32 bytes.

#include <string>
#include <string_view>

namespace wal2json::command {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace wal2json::command
