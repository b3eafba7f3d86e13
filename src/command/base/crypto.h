#pragma once

// Digests of 32 bytes that nobody can forge, and the text that keys and signatures are written in.

#include <string>
#include <string_view>

namespace wal2json::command {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

std::string to_base64(std::string_view bytes);

// Empty if the text is not Base64.
std::string from_base64(std::string_view text);

}  // namespace wal2json::command
