#pragma once

// What the fuzz targets share. A target ends the run as soon as one of its properties is false.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "wal2json/json/buffer.h"
#include "wal2json/text.h"

// Ends the run, and so has libFuzzer keep the input, unless the condition holds.
#define REQUIRE(condition) \
  ((condition) ? void() : wal2json::fuzz::fail(__FILE__, __LINE__, #condition))

namespace wal2json::fuzz {

[[noreturn]] inline void fail(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
  std::abort();
}

// Each target defines this. The input has no slack after it, so the sanitizer sees any overread.
void check(std::string_view input);

// Grants only the room that was asked for, so the sanitizer sees a write past any reservation.
class TightBuffer final : public Buffer {
 private:
  void grow(size_t count) override {
    auto larger = std::make_unique_for_overwrite<char[]>(size() + count + kOverrun);
    view().copy(larger.get(), size());
    attach(larger.get(), size(), size() + count);
    memory_ = std::move(larger);
  }

  std::unique_ptr<char[]> memory_;
};

}  // namespace wal2json::fuzz
