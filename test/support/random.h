#pragma once

// Random choices for the core's tests. They follow from a seed, so any failure can be repeated.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>

namespace wal2json::test {

// WAL2JSON_SEED, or 1: by default every run is the same.
uint64_t seed();

// WAL2JSON_EFFORT, or 1. A random test multiplies its number of rounds by this.
int effort();

// Set by Random, so that a failed test can print the seed.
inline std::atomic<bool> seed_was_used = false;

// Random choices that follow from seed().
class Random {
 public:
  // Generators with different streams, such as one for each round or thread, are independent.
  explicit Random(uint64_t stream = 0);

  uint64_t bits() { return engine_(); }

  // From low to high, both included.
  template <std::integral T>
  T between(T low, T high) {
    const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<T>(static_cast<uint64_t>(low) + (count == 0 ? bits() : bits() % count));
  }

  size_t below(size_t limit) { return bits() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <typename Range>
  auto& pick(Range& choices) {
    return *std::next(std::begin(choices), static_cast<ptrdiff_t>(below(std::size(choices))));
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  // Any bytes, NUL included.
  std::string bytes(size_t size);

 private:
  std::mt19937_64 engine_;
};

}  // namespace wal2json::test
