#pragma once

// How the program speaks, and how it hears of signals. Every message goes to standard error.

#include <string>
#include <string_view>

#include "command/base/error.h"
#include "command/base/text.h"

namespace wal2json::command {

// Any thread may call these. `level` is a word such as "error", or empty.
void report(std::string_view level, std::string_view message, std::string_view hint = "");

// That, or another function that prints findings.
using Tell = decltype(report);

inline void inform(std::string_view message) {
  report("", message);
}

inline void warn(std::string_view message, std::string_view hint = "") {
  report("warning", message, hint);
}

// For an answer, which goes to standard output.
void print_answer(const std::string& text);

// Shows a line that the next one replaces, if standard error is a terminal. An empty one clears it.
void show_progress(std::string_view line);
bool can_show_progress();

// Has SIGINT and SIGTERM ask for a clean stop. One more, a second or more later, ends the process.
void catch_signals();
bool stop_requested();
void throw_if_stopped();

// Has SIGHUP ask for the configuration file to be read again.
void catch_hangup();
bool reload_requested();
void set_reload_request(bool is_requested);

// No wait lasts longer than this without a look at whether to stop.
inline constexpr Milliseconds kTick = 100ms;

// Throws Stopped.
void pause_for(Milliseconds time);

}  // namespace wal2json::command
