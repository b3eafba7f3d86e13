#include "command/base/program.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "command/base/process.h"

namespace wal2json::command {
namespace {

Error failure_to(std::string_view action) {
  return {Error::kTransient, fmt::format("could not {}: {}", action, std::strerror(errno))};
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& more) {
  std::vector<std::string> all;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string entry = *each;
    if (!more.contains(entry.substr(0, entry.find('=')))) all.push_back(entry);
  }
  for (const auto& [name, value] : more) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

// A descriptor for each of the three standard streams, or -1 to pass ours on. Other threads may
// hold locks, so the child allocates nothing.
pid_t start_program(const std::vector<std::string>& words,
                    const std::map<std::string, std::string>& environment,
                    std::array<int, 3> streams) {
  const std::vector<std::string> variables = environment_with(environment);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variable_pointers = pointers_to(variables);
  const pid_t child = fork();
  if (child < 0) throw failure_to("run " + words.front());
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGPIPE, SIG_DFL);
  for (int stream = 0; stream < std::ssize(streams); ++stream) {
    if (streams[stream] >= 0) dup2(streams[stream], stream);
  }
  execvpe(arguments.front(), arguments.data(), variable_pointers.data());
  _exit(Finished::kNotFound);
}

[[noreturn]] void end_and_stop(pid_t child) {
  kill(child, SIGTERM);
  for (const auto end = Clock::now() + 2s; waitpid(child, nullptr, WNOHANG) == 0;) {
    if (Clock::now() > end) kill(child, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
  throw Stopped();
}

// After a request to stop, the child has so long to end by itself. A signal counts as in a shell.
int wait_for_exit(pid_t child, Milliseconds grace) {
  constexpr int kSignalled = 128;
  int status = 0;
  Clock::time_point deadline = Clock::time_point::max();
  for (auto pause = 100us; waitpid(child, &status, WNOHANG) == 0;
       pause = std::min(pause + 100us, 2000us)) {
    if (stop_requested()) deadline = std::min(deadline, Clock::now() + grace);
    if (Clock::now() >= deadline) end_and_stop(child);
    std::this_thread::sleep_for(pause);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

}  // namespace

NamelessFile::NamelessFile(std::string_view content) : descriptor_(memfd_create("wal2json", 0)) {
  if (!descriptor_.is_open() ||
      write(descriptor(), content.data(), content.size()) != std::ssize(content)) {
    throw failure_to("make a temporary file");
  }
}

std::string NamelessFile::path() const {
  return fmt::format("/proc/self/fd/{}", descriptor());
}

std::string NamelessFile::content() const {
  std::ostringstream text;
  text << std::ifstream(path()).rdbuf();
  return text.str();
}

Finished run_program(const std::vector<std::string>& words,
                     const std::map<std::string, std::string>& environment) {
  const NamelessFile output;
  const NamelessFile errors;
  const pid_t child =
      start_program(words, environment, {-1, output.descriptor(), errors.descriptor()});
  const int status = wait_for_exit(child, 0s);
  return {status, output.content(), errors.content()};
}

int run_with_input(const std::vector<std::string>& words, std::string_view input) {
  const NamelessFile file(input);
  lseek(file.descriptor(), 0, SEEK_SET);
  return wait_for_exit(start_program(words, {}, {file.descriptor(), -1, -1}), 5s);
}

}  // namespace wal2json::command
