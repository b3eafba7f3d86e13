#pragma once

// Reads and writes numbers at any address. The server does not align a value behind a one-byte
// header, so all access goes through memcpy.

#include <cstring>

namespace wal2json {

template <typename T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void store(char* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

}  // namespace wal2json
