#pragma once

// The core's memory interfaces on the plain heap. Each block is no larger than the interface
// promises, so that AddressSanitizer sees any access beyond that promise.

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "wal2json/arena.h"
#include "wal2json/json/buffer.h"

namespace wal2json::test {

// It moves at every growth, which also exposes a pointer kept across one.
class StringBuffer final : public Buffer {
 public:
  StringBuffer() { grow(0); }
  StringBuffer(const StringBuffer&) = delete;
  StringBuffer& operator=(const StringBuffer&) = delete;

  std::string text() const { return std::string(view()); }

 private:
  void grow(size_t count) override {
    const size_t used = size();
    std::vector<char> larger(used + count + kOverrun);
    std::ranges::copy(view(), larger.begin());
    memory_.swap(larger);
    attach(memory_.data(), used, used + count);
  }

  std::vector<char> memory_;
};

class HeapArena final : public Arena {
 public:
  void* allocate(size_t size) override { return blocks_.emplace_back(size + kOverrun).data(); }

 private:
  std::vector<std::vector<char>> blocks_;
};

// What `write` puts in an empty buffer, as in written(put_string, "text").
template <typename Write, typename... Arguments>
std::string written(Write write, const Arguments&... arguments) {
  StringBuffer out;
  write(out, arguments...);
  return out.text();
}

}  // namespace wal2json::test
