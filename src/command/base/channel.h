#pragma once

// A queue from the threads that read the server to the one that writes the destination. It is
// bounded in bytes, so a slow destination holds the server back and does not fill the memory.

#include <condition_variable>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command {

template <typename Item>
class Channel {
 public:
  // Enough for the server to work on while the destination syncs.
  static constexpr size_t kCapacity = size_t{8} << 20;

  // Moves the items in, unless the channel is still full after the timeout.
  bool put(std::vector<Item>& items, size_t bytes, Milliseconds timeout) {
    {
      std::unique_lock lock(mutex_);
      if (!has_room_.wait_for(lock, timeout, [&] { return bytes_ < kCapacity; })) return false;
      std::move(items.begin(), items.end(), std::back_inserter(items_));
      bytes_ += bytes;
    }
    items.clear();
    has_items_.notify_one();
    return true;
  }

  // All that is there, or nothing after the timeout.
  std::vector<Item> take(Milliseconds timeout) {
    std::unique_lock lock(mutex_);
    has_items_.wait_for(lock, timeout, [&] { return !items_.empty() || is_woken_; });
    is_woken_ = false;
    bytes_ = 0;
    has_room_.notify_all();
    return std::exchange(items_, {});
  }

  bool is_empty() {
    const std::lock_guard lock(mutex_);
    return items_.empty();
  }

  // Has the current or the next take() return at once.
  void wake() {
    const std::lock_guard lock(mutex_);
    is_woken_ = true;
    has_items_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_items_;
  std::condition_variable has_room_;
  std::vector<Item> items_;
  size_t bytes_ = 0;
  bool is_woken_ = false;
};

}  // namespace wal2json::command
