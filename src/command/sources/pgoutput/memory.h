#pragma once

// The core's Buffer and Arena, on the heap.

#include <memory>
#include <vector>

#include "wal2json/json/buffer.h"

namespace wal2json::command::pgoutput {

class HeapBuffer final : public Buffer {
 public:
  // Otherwise what is not UTF-8 is replaced.
  explicit HeapBuffer(bool takes_any_bytes = false) : takes_any_bytes_(takes_any_bytes) { grow(0); }
  HeapBuffer(const HeapBuffer&) = delete;
  HeapBuffer& operator=(const HeapBuffer&) = delete;

  size_t valid_length(std::string_view bytes) const override {
    return takes_any_bytes_ ? std::min(bytes.size(), bytes.find('\0')) : valid_utf8_length(bytes);
  }

  // Gives back the room that one large value has taken.
  void reset() {
    constexpr size_t kMostKept = size_t{1} << 20;
    clear();
    if (has_room(kMostKept)) grow(0);
  }

 private:
  void grow(size_t count) override {
    const size_t capacity = size() + std::max({count, size() / 2, size_t{64}});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity + kOverrun);  // NOLINT(*-arrays)
    std::ranges::copy(view(), larger.get());
    attach(larger.get(), size(), capacity);
    memory_ = std::move(larger);
  }

  const bool takes_any_bytes_;
  std::unique_ptr<char[]> memory_;  // NOLINT(*-arrays)
};

class HeapArena final : public Arena {
 public:
  void* allocate(size_t size) override { return blocks_.emplace_back(size + kOverrun).data(); }

 private:
  std::vector<std::vector<char>> blocks_;
};

}  // namespace wal2json::command::pgoutput
