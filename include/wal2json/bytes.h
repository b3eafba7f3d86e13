#pragma once

#include <cstring>

namespace wal2json {

// Values behind a one-byte header are not aligned, so all access goes through memcpy.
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
