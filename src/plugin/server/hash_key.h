#pragma once

// The key for hash-columns. Only the name of its file is a setting, since any role can read a
// setting before the library is loaded. The key itself is in no message.

#include "plugin/server/server.h"

#include "wal2json/filter/filters.h"

namespace wal2json {

inline constexpr const char* kHashKeySetting = "wal2json.hash_key_file";
inline constexpr const char* kHashKeyHint =
    "Put a secret in a file that the server can read. Then, as a superuser: LOAD 'wal2json'; "
    "ALTER SYSTEM SET wal2json.hash_key_file = '/path/to/it'; SELECT pg_reload_conf();";

void define_hash_key_setting();

// In the current memory context. Both are empty if no column is hashed.
struct HashKey {
  std::string_view bytes;
  const char* problem = nullptr;
};

HashKey read_hash_key(const Filters& filters);

// Raises the problem as an error.
std::string_view require_hash_key(const Filters& filters);

}  // namespace wal2json
