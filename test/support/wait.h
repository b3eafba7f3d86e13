#pragma once

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace wal2json::test {

using Clock = std::chrono::steady_clock;

// How long to wait for what must happen. Generous, because only a failing test waits this long.
inline constexpr std::chrono::milliseconds kPatience = std::chrono::minutes(2);

struct Timeout : std::runtime_error {
  explicit Timeout(const std::string& awaited)
      : std::runtime_error("gave up waiting for " + awaited) {}
};

// Polls until the condition holds, or throws Timeout.
template <typename Condition>
void wait_until(const std::string& awaited, Condition condition,
                std::chrono::milliseconds limit = kPatience) {
  using std::chrono::milliseconds;
  const auto deadline = Clock::now() + limit;
  for (milliseconds pause(1); !condition(); pause = std::min(pause * 2, milliseconds(32))) {
    if (Clock::now() > deadline) throw Timeout(awaited);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace wal2json::test
