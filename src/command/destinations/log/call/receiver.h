#pragma once

// Whoever is called with batches of records: a URL or a program.

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "command/destinations/log/sinks.h"

namespace wal2json::command {

struct Answer {
  enum class Kind : uint8_t { kDone, kTryAgain, kTooLarge, kRefused };

  Kind kind = Kind::kDone;
  std::string cause;  // for people, so it has no secret
  Milliseconds least_pause{};
};

class Receiver {
 public:
  virtual ~Receiver() = default;

  // The same records have the same `id`.
  virtual Answer call(std::span<const std::string_view> records, const std::string& id) = 0;
};

std::unique_ptr<Receiver> make_webhook(const CallSettings& settings);
// `lock` is the path of a file of its own.
std::unique_ptr<Receiver> make_program(const std::string& command, const std::string& lock);

}  // namespace wal2json::command
