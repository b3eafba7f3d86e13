#pragma once

// How the program speaks and how it ends. Every message goes to standard error, and every failure
// is a Fault whose kind is the exit status.

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "reader/base/text.h"

namespace wal2json::reader {

struct Fault : std::runtime_error {
  enum Kind : uint8_t {
    kLasting = 1,  // it will fail again until someone mends it
    kUsage = 2,    // the command line is wrong
    kPassing = 3,  // another attempt may succeed
  };

  Fault(Kind kind, const std::string& message, std::string hint = "")
      : std::runtime_error(message), kind(kind), hint(std::move(hint)) {}

  Kind kind;
  std::string hint;
};

// Thrown out of a wait when the user has asked the program to stop.
struct Stopped {};

// Any thread may call these. `level` is a word such as "error", or empty.
void report(std::string_view level, std::string_view message, std::string_view hint = "");

inline void inform(std::string_view message) {
  report("", message);
}

inline void warn(std::string_view message, std::string_view hint = "") {
  report("warning", message, hint);
}

// Shows a line that the next one replaces, if standard error is a terminal. An empty one clears it.
void show_progress(std::string_view line);

// Has SIGINT and SIGTERM ask for a clean stop. One more, a second or more later, ends the process.
void catch_signals();
bool stop_requested();
void throw_if_stopped();

// No wait lasts longer than this without a look at whether to stop.
inline constexpr Milliseconds kTick = 100ms;

// Throws Stopped.
void pause_for(Milliseconds time);

}  // namespace wal2json::reader
