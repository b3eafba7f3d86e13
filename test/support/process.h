#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace wal2json::test {

// A program and its arguments. No shell reads them.
using Command = std::vector<std::string>;

// A child process whose output is kept. It is killed if it outlives this object.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);

  // Waits with no time limit. Gives the exit status, or 128 plus the signal that ended the process.
  int wait();

  // What it has written so far, to standard output and to standard error.
  std::string output() const;
  std::string errors() const;

 private:
  void reap(int flags);

  int output_fd_;
  int errors_fd_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// Runs a command and gives its output, less a final line break. Throws if it fails.
std::string run(const Command& command);

}  // namespace wal2json::test
