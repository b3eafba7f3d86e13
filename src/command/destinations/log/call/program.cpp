// Runs a shell command for each batch, with its lines as standard input.

#include "command/base/program.h"

#include <fcntl.h>
#include <sys/file.h>

#include "command/destinations/log/call/receiver.h"
#include "command/store/files.h"

namespace wal2json::command {
namespace {

constexpr int kNotExecutable = 126;

class Program final : public Receiver {
 public:
  Program(std::string command, std::string lock)
      : command_(std::move(command)), lock_(std::move(lock)) {}

  // The command may have a password, so no message shows it.
  Answer call(std::span<const std::string_view> records, const std::string&) override {
    // All that the program starts inherits the lock. If we are killed, that may go on, and must not
    // write after a later batch.
    const File lock(lock_, O_RDONLY | O_CREAT);
    if (flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0)
      return {Answer::Kind::kTryAgain, "an earlier run of the program is still at work"};
    fcntl(lock.descriptor(), F_SETFD, 0);
    std::string lines;
    for (const std::string_view record : records) lines.append(record) += '\n';
    const int status = run_with_input({"sh", "-c", command_}, lines);
    flock(lock.descriptor(), LOCK_UN);
    if (status == 0) return {};
    const bool cannot_run = status == kNotExecutable || status == Finished::kNotFound;
    return {cannot_run ? Answer::Kind::kRefused : Answer::Kind::kTryAgain,
            fmt::format("exit status {}", status)};
  }

 private:
  const std::string command_;
  const std::string lock_;
};

}  // namespace

std::unique_ptr<Receiver> make_program(const std::string& command, const std::string& lock) {
  return std::make_unique<Program>(command, lock);
}

}  // namespace wal2json::command
