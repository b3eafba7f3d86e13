#pragma once

// The one type of failure. Its kind says who can do something about it, and it carries the remedy.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace wal2json::command {

struct Error : std::runtime_error {
  // The first three are also the exit status.
  enum Kind : uint8_t {
    kPermanent = 1,  // it will happen again until a person mends it
    kUsage = 2,      // the command line or the configuration file is wrong
    kTransient = 3,  // another attempt may succeed
    kTable,          // one table cannot be copied, and the others can go on
  };

  Error(Kind kind, const std::string& message, std::string remedy = "")
      : std::runtime_error(message), kind(kind), remedy(std::move(remedy)) {}

  int exit_status() const { return kind == kTable ? kPermanent : kind; }

  Kind kind;
  std::string remedy;
};

// Thrown out of a wait when the user has asked the program to stop.
struct Stopped {};

}  // namespace wal2json::command
