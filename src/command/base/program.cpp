#include "command/base/program.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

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

int wait_for_exit(pid_t child) {
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) pause_for(2ms);
  } catch (const Stopped&) {
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    throw;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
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

// Other threads may hold locks, so the child allocates nothing.
Finished run_program(const std::vector<std::string>& words,
                     const std::map<std::string, std::string>& environment) {
  const NamelessFile output;
  const NamelessFile errors;
  const std::vector<std::string> variables = environment_with(environment);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variable_pointers = pointers_to(variables);
  const pid_t child = fork();
  if (child < 0) throw failure_to("run " + words.front());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(output.descriptor(), STDOUT_FILENO);
    dup2(errors.descriptor(), STDERR_FILENO);
    execvpe(arguments.front(), arguments.data(), variable_pointers.data());
    _exit(Finished::kNotFound);
  }
  const int status = wait_for_exit(child);
  return {status, output.content(), errors.content()};
}

}  // namespace wal2json::command
