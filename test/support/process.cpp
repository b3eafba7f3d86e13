#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <system_error>

#include "support/paths.h"

namespace wal2json::test {
namespace {

// Opens the file anew, to leave the child's own position in it alone.
std::string read_from_start(int fd) {
  return read_file("/proc/self/fd/" + std::to_string(fd));
}

}  // namespace

// Files in memory, unlike pipes, never make the child wait for a reader.
Process::Process(const Command& command)
    : output_fd_(memfd_create("output", MFD_CLOEXEC)),
      errors_fd_(memfd_create("errors", MFD_CLOEXEC)) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output_fd_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors_fd_, STDERR_FILENO);
  const int error = posix_spawnp(&pid_, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    close(output_fd_);
    close(errors_fd_);
    throw std::system_error(error, std::generic_category(), "could not run " + command[0]);
  }
}

Process::~Process() {
  signal(SIGKILL);
  wait();
  close(output_fd_);
  close(errors_fd_);
}

bool Process::running() {
  if (!status_) reap(WNOHANG);
  return !status_;
}

void Process::signal(int number) {
  if (running()) kill(pid_, number);
}

int Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

std::string Process::output() const {
  return read_from_start(output_fd_);
}

std::string Process::errors() const {
  return read_from_start(errors_fd_);
}

void Process::reap(int flags) {
  int status = 0;
  if (waitpid(pid_, &status, flags) != pid_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string run(const Command& command) {
  Process process(command);
  if (process.wait() != 0) {
    std::string line;
    for (const std::string& word : command) line += word + ' ';
    throw std::runtime_error(line + "failed with status " + std::to_string(process.wait()) + ":\n" +
                             process.output() + process.errors());
  }
  std::string output = process.output();
  if (output.ends_with('\n')) output.pop_back();
  return output;
}

}  // namespace wal2json::test
