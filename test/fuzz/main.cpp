#include <cstdint>

#include "fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  wal2json::fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
