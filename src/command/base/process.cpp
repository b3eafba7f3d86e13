#include "command/base/process.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <mutex>

namespace wal2json::command {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

std::mutex terminal_mutex;
bool progress_is_shown = false;

std::atomic<Clock::time_point> first_signal;
std::atomic<bool> has_had_hangup;

void print(std::string_view text, bool is_progress) {
  const std::lock_guard lock(terminal_mutex);
  const std::string whole = fmt::format("{}{}", progress_is_shown ? kClearLine : "", text);
  std::fwrite(whole.data(), 1, whole.size(), stderr);
  progress_is_shown = is_progress && !text.empty();
}

// Programs such as timeout(1) send a signal twice in a row, which is still one request.
void on_signal(int) {
  if (!stop_requested()) first_signal = Clock::now();
  if (Clock::now() - first_signal.load() >= 1s) _exit(Error::kTransient);
}

}  // namespace

void report(std::string_view level, std::string_view message, std::string_view hint) {
  std::string text =
      fmt::format("wal2json: {}{}{}\n", level, level.empty() ? "" : ": ", trim(message));
  if (!hint.empty()) text += fmt::format("wal2json: hint: {}\n", hint);
  print(text, false);
}

void print_answer(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error(Error::kPermanent, "could not write to standard output");
  }
}

bool can_show_progress() {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  return is_terminal;
}

void show_progress(std::string_view line) {
  if (can_show_progress()) print(line, true);
}

void catch_signals() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  // These would end the process in the middle of a write, which reports them as errors anyway.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() {
  return first_signal.load() != Clock::time_point();
}

void throw_if_stopped() {
  if (stop_requested()) throw Stopped();
}

void catch_hangup() {
  std::signal(SIGHUP, [](int) { has_had_hangup = true; });
}

bool reload_requested() {
  return has_had_hangup;
}

void set_reload_request(bool is_requested) {
  has_had_hangup = is_requested;
}

void pause_for(Milliseconds time) {
  for (; time > 0ms; time -= kTick) {
    poll(nullptr, 0, static_cast<int>(std::min(time, kTick).count()));
    throw_if_stopped();
  }
}

}  // namespace wal2json::command
