// Standard output. It cannot take anything back or keep a state, so it does the next best things:
// it writes whole lines, and has only that acknowledged which a pipe's reader has taken or a file
// has synced. A terminal stores nothing, so there nothing is acknowledged.

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <deque>

#include "command/base/process.h"
#include "command/destinations/log/sinks.h"

namespace wal2json::command {
namespace {

constexpr size_t kStdoutBufferSize = size_t{128} << 10;

Error write_failure(int error) {
  if (error == EPIPE) return {Error::kPermanent, "standard output was closed"};
  return {Error::kPermanent,
          fmt::format("could not write to standard output: {}", std::strerror(error))};
}

bool poll_stdout(short events, int timeout_ms) {
  pollfd request{STDOUT_FILENO, events, 0};
  return poll(&request, 1, timeout_ms) > 0;
}

class Stdout final : public Sink {
 public:
  Stdout() : Sink({.outlives_process = false}) {
    struct stat status {};
    if (fstat(STDOUT_FILENO, &status) != 0) throw write_failure(errno);
    is_pipe_ = S_ISFIFO(status.st_mode);
    is_file_ = S_ISREG(status.st_mode);
    if (is_terminal_) {
      inform(
          "standard output is a terminal, so changes are only shown and stay in the slot; "
          "use --to or a pipe to consume them");
    }
  }

  Entries peek() override { return state_; }

  Entries recover() override {
    buffer_.clear();
    return state_;
  }

  void write(const Event& event) override {
    if (!event.value) return;
    buffer_.append(*event.value).push_back('\n');
    if (buffer_.size() >= kStdoutBufferSize) flush();
  }

  void flush() override {
    for (std::string_view rest = buffer_; !rest.empty();) {
      const std::string_view lines = is_pipe_ ? atomic_piece(rest) : rest;
      write_lines(lines);
      rest.remove_prefix(lines.size());
    }
    buffer_.clear();
  }

  void commit(const Entries& changes, bool is_last) override {
    flush();
    if (is_file_ && fdatasync(STDOUT_FILENO) != 0) throw write_failure(errno);
    apply_changes(state_, changes);
    if (is_last && is_pipe_) hand_over();
  }

  Lsn acknowledgeable(Lsn committed) override {
    if (is_terminal_) return 0;
    if (!is_pipe_) return committed;
    if (marks_.empty() || marks_.back().position != committed) {
      marks_.push_back({written_, committed});
    }
    const uint64_t taken = std::max(handed_over_, written_ - std::min(written_, unread_bytes()));
    while (marks_.size() > 1 && marks_[1].bytes <= taken) marks_.pop_front();
    return marks_.front().bytes <= taken ? marks_.front().position : 0;
  }

  std::string how_to_empty() const override { return "discard the output so far"; }

  void request_copies(const std::set<Oid>&) override {
    throw Error(Error::kUsage, "standard output keeps no requests");
  }

  std::set<Oid> take_requests() override { return {}; }

 private:
  struct Mark {
    uint64_t bytes;
    Lsn position;
  };

  // A pipe takes up to PIPE_BUF bytes whole or not at all, even if the writer is killed.
  static std::string_view atomic_piece(std::string_view lines) {
    const size_t end = lines.rfind('\n', PIPE_BUF - 1);
    return lines.substr(0, (end != std::string_view::npos ? end : lines.find('\n')) + 1);
  }

  void write_lines(std::string_view lines) {
    for (size_t done = 0; done < lines.size();) {
      const ssize_t count = ::write(STDOUT_FILENO, lines.data() + done, lines.size() - done);
      const int error = errno;
      if (count >= 0) {
        done += count;
      } else if (error == EAGAIN) {
        poll_stdout(POLLOUT, -1);
      } else if (error != EINTR) {
        if (is_file_) cut_torn_line(lines.substr(0, done));
        throw write_failure(error);
      }
    }
    written_ += lines.size();
  }

  static void cut_torn_line(std::string_view written) {
    const auto torn = static_cast<off_t>(written.size() - (written.rfind('\n') + 1));
    if (torn > 0 && ftruncate(STDOUT_FILENO, lseek(STDOUT_FILENO, -torn, SEEK_CUR)) != 0) {
      warn("the last line of standard output is incomplete");
    }
  }

  // A pipe that has lost its reader reports an error, whatever is asked of it.
  static uint64_t unread_bytes() {
    int count = 0;
    if (ioctl(STDOUT_FILENO, FIONREAD, &count) != 0) throw write_failure(errno);
    if (poll_stdout(0, 0)) throw write_failure(EPIPE);
    return count;
  }

  // Some parents read a child's output only after it has ended. So a pipe that is still open after
  // a while counts as read, or a clean stop would either hang or repeat.
  void hand_over() {
    const auto deadline = Clock::now() + 2s;
    while (unread_bytes() > 0 && Clock::now() < deadline) poll_stdout(0, 2);
    handed_over_ = written_;
  }

  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  bool is_pipe_ = false;
  bool is_file_ = false;
  std::string buffer_;
  Entries state_;
  uint64_t written_ = 0;
  uint64_t handed_over_ = 0;
  std::deque<Mark> marks_;
};

}  // namespace

std::unique_ptr<Sink> open_standard_output() {
  return std::make_unique<Stdout>();
}

}  // namespace wal2json::command
