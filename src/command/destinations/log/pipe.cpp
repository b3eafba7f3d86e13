// Standard output. It cannot take anything back, so it does the next best things: it writes whole
// lines, and has only that acknowledged, or stored in a state, which a file has synced or a pipe's
// reader has taken and survived for a while. A terminal stores nothing, so there nothing counts.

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
#include "command/destinations/log/state_folder.h"

namespace wal2json::command {
namespace {

constexpr size_t kStdoutBufferSize = size_t{128} << 10;

// How long a reader must outlive what it has read, and how long a clean stop waits to see that.
constexpr Milliseconds kSurvival = 3s;
constexpr Milliseconds kSurvivalAtStop = 1s;

Error write_failure(int error) {
  if (error == EPIPE) return {Error::kPermanent, "standard output was closed"};
  return {Error::kPermanent,
          fmt::format("could not write to standard output: {}", std::strerror(error))};
}

bool poll_stdout(short events, int timeout_ms) {
  pollfd request{STDOUT_FILENO, events, 0};
  return poll(&request, 1, timeout_ms) > 0;
}

class Stdout final : public StateFolder {
 public:
  explicit Stdout(const std::string& state)
      : StateFolder({.outlives_process = false}, state), keeps_state_(!state.empty()) {
    struct stat status {};
    if (fstat(STDOUT_FILENO, &status) != 0) throw write_failure(errno);
    is_pipe_ = S_ISFIFO(status.st_mode);
    is_file_ = S_ISREG(status.st_mode);
  }

  Entries peek() override { return state_ ? *state_ : StateFolder::peek(); }

  Entries recover() override {
    buffer_.clear();
    if (state_) return *state_;
    if (is_terminal_) {
      inform(
          "standard output is a terminal, so changes are only shown and stay in the slot; "
          "use --to or a pipe to consume them");
    }
    return state_.emplace(StateFolder::recover());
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
    apply_changes(state_.value(), changes);
    if (is_terminal_) return;
    if (marks_.empty() || marks_.back().bytes != written_) marks_.push_back({written_});
    for (const auto& [name, value] : changes) marks_.back().changes[name] = value;
    marks_.back().has_requests |= std::exchange(has_requests_, false);
    if (is_last && is_pipe_) hand_over();
  }

  std::set<Oid> take_requests() override {
    std::set<Oid> tables = StateFolder::take_requests();
    has_requests_ |= !tables.empty();
    return tables;
  }

  // It is called after each commit, with that one's position.
  Lsn acknowledgeable(Lsn committed) override {
    if (!marks_.empty()) marks_.back().position = committed;
    if (is_pipe_) note_what_is_taken();
    Entries changes;
    for (; !marks_.empty() && has_survived(marks_.front()); marks_.pop_front()) {
      for (const auto& [name, value] : marks_.front().changes) changes[name] = value;
      passed_ = marks_.front().position;
      passed_bytes_ = marks_.front().bytes;
    }
    store(changes, !has_requests_ && std::ranges::none_of(marks_, &Mark::has_requests));
    return passed_;
  }

  std::string how_to_empty() const override {
    return keeps_state_ ? StateFolder::how_to_empty() : "discard the output so far";
  }

 private:
  // One or more commits, with nothing written between them.
  struct Mark {
    uint64_t bytes = 0;
    Lsn position = 0;
    Entries changes;
    bool has_requests = false;  // for copies, which are kept until those changes are stored
    Clock::time_point taken_at = Clock::time_point::max();
  };

  void note_what_is_taken() {
    const uint64_t taken = written_ - std::min(written_, unread_bytes());
    for (Mark& mark : marks_) {
      if (mark.bytes <= taken) mark.taken_at = std::min(mark.taken_at, Clock::now());
    }
  }

  bool has_survived(const Mark& mark) const {
    return !is_pipe_ || mark.bytes <= passed_bytes_ || mark.taken_at <= Clock::now() - kSurvival;
  }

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
    if (passed_bytes_ == written_) return;
    const auto deadline = Clock::now() + 2s;
    while (unread_bytes() > 0 && Clock::now() < deadline) poll_stdout(0, 2);
    note_what_is_taken();
    for (const auto taken = marks_.back().taken_at;
         taken != Clock::time_point::max() && Clock::now() < taken + kSurvivalAtStop;
         unread_bytes()) {
      poll_stdout(0, 10);
    }
    passed_bytes_ = written_;
  }

  const bool keeps_state_;
  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  bool is_pipe_ = false;
  bool has_requests_ = false;  // as in the next mark
  bool is_file_ = false;
  std::string buffer_;
  std::optional<Entries> state_;  // as of the last commit
  uint64_t written_ = 0;
  uint64_t passed_bytes_ = 0;  // these count as done
  Lsn passed_ = 0;
  std::deque<Mark> marks_;
};

}  // namespace

std::unique_ptr<Sink> open_standard_output(const std::string& state) {
  return std::make_unique<Stdout>(state);
}

}  // namespace wal2json::command
