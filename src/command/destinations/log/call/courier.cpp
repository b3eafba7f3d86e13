#include "command/destinations/log/call/courier.h"

#include <fcntl.h>
#include <fmt/chrono.h>

#include "command/base/crypto.h"
#include "command/base/json.h"
#include "command/store/store.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kFirstPauseOfCalls = 100ms;
constexpr Milliseconds kLongestPauseOfCalls = 10s;
constexpr Milliseconds kLongestRetryAfter = 1h;
constexpr Milliseconds kDeliveryAfterStop = 2s;

constexpr const char* kFailureFile = "failure";

// How much of which outbox has been delivered. It is never synced, since losing it only repeats.
class Cursor {
 public:
  Cursor(const std::string& folder, const std::string& outbox)
      : file_(folder + "delivered", O_RDWR | O_CREAT), outbox_(outbox) {}

  uint64_t read() const {
    const std::string text = file_.read(0, text_for(0).size());
    const uint64_t offset = parse_number(text.substr(0, text.find(' ')), 16).value_or(0);
    return text == text_for(offset) ? offset : 0;
  }

  void write(uint64_t offset) const {
    lseek(file_.descriptor(), 0, SEEK_SET);
    file_.write(text_for(offset));
  }

 private:
  std::string text_for(uint64_t offset) const {
    return fmt::format("{:016x} {:016x}\n", offset, digest(fmt::format("{} {}", outbox_, offset)));
  }

  const File file_;
  const std::string& outbox_;
};

// At least one whole line, however long it is.
std::string whole_lines(const File& file, uint64_t offset, uint64_t end, uint64_t size) {
  for (;; size *= 2) {
    std::string text = file.read(offset, std::min(size, end - offset));
    text.resize(text.rfind('\n') + 1);
    if (!text.empty()) return text;
    if (size >= end - offset)
      throw Error(Error::kPermanent, in_quotes(file.path()) + " is damaged");
  }
}

std::string id_of(std::string_view record) {
  return json::to_string(json::find(record, "id"));
}

}  // namespace

Courier::Courier(const CallSettings& settings, std::string folder, CallCounters& counters)
    : settings_(settings),
      folder_(std::move(folder)),
      counters_(counters),
      receiver_(settings.url.empty() ? make_program(settings.command, folder_ + "running")
                                     : make_webhook(settings)) {}

void Courier::deliver(const std::string& outbox, uint64_t length) {
  const File file(folder_ + outbox, O_RDONLY);
  const Cursor cursor(folder_, outbox);
  Clock::time_point deadline = Clock::time_point::max();
  std::string text;
  std::string_view lines;
  for (uint64_t offset = cursor.read(); offset < length;) {
    if (stop_requested()) deadline = std::min(deadline, Clock::now() + kDeliveryAfterStop);
    if (Clock::now() > deadline) throw Stopped();
    Load load = load_from(lines);
    if (load.size == lines.size() && offset + load.size < length) {
      lines = text = whole_lines(file, offset, length, lines.size() + 2 * most_bytes_);
      load = load_from(lines);
    }
    if (!hand_over(load)) continue;
    lines.remove_prefix(load.size);
    cursor.write(offset += load.size);
  }
}

// Each record takes a comma or a line break, and an array two brackets.
Courier::Load Courier::load_from(std::string_view lines) const {
  Load load;
  for (uint64_t bytes = 1;
       load.size < lines.size() && load.records.size() < settings_.batch_records;) {
    const std::string_view line = lines.substr(load.size, lines.find('\n', load.size) - load.size);
    const std::string_view record = line.substr(line.find('\t') + 1);
    bytes += record.size() + 1;
    if (bytes > most_bytes_ && !load.records.empty()) break;
    if (load.first_row.empty()) load.first_row = line.substr(0, line.find('\t'));
    load.records.push_back(record);
    load.size += line.size() + 1;
  }
  return load;
}

// Gives false if batches must be smaller from now on.
bool Courier::hand_over(const Load& load) {
  const std::string ends = id_of(load.records.front()) + ' ' + id_of(load.records.back());
  const std::string id = "msg_" + to_hex(sha256(ends).substr(0, 16));
  for (Milliseconds pause = kFirstPauseOfCalls;;
       pause = std::min(2 * pause, kLongestPauseOfCalls)) {
    const Answer answer = receiver_->call(load.records, id);
    if (answer.kind == Answer::Kind::kDone) break;
    if (answer.kind == Answer::Kind::kTooLarge && load.records.size() > 1) {
      most_bytes_ = 1;
      for (const std::string_view record : load.records) most_bytes_ += record.size() + 1;
      most_bytes_ = most_bytes_ / 2 + 1;
      return false;
    }
    note_failure(answer.cause);
    if (answer.kind != Answer::Kind::kTryAgain || !settings_.retries) throw refusal(load, answer);
    const Milliseconds wait = std::clamp(answer.least_pause, pause, kLongestRetryAfter);
    warn(fmt::format("the receiver has failed: {}; trying again in {:.1f} s", answer.cause,
                     std::chrono::duration<double>(wait).count()));
    if (reload_requested())
      warn("a reload waits for this batch", "A new URL or header takes a restart.");
    pause_for(wait);
  }
  note_success();
  return true;
}

Error Courier::refusal(const Load& load, const Answer& answer) const {
  const std::string row =
      load.first_row.empty() ? "" : ", and the first row is " + mended(load.first_row);
  return {answer.kind == Answer::Kind::kTryAgain ? Error::kTransient : Error::kPermanent,
          fmt::format("the receiver has not taken {}: {}. The first id is {}{}",
                      count_of(load.records.size(), "record"), answer.cause,
                      id_of(load.records.front()), row),
          "Nothing is skipped: the next start begins with these."};
}

void Courier::note_failure(const std::string& cause) {
  ++counters_.failures;
  counters_.is_failing = may_have_failed_ = true;
  File(folder_ + kFailureFile, O_WRONLY | O_CREAT | O_TRUNC)
      .write(fmt::format("{}, at {:%F %T} UTC", cause, fmt::gmtime(std::time(nullptr))));
}

void Courier::note_success() {
  if (!std::exchange(may_have_failed_, false)) return;
  if (counters_.is_failing.exchange(false)) inform("the receiver is working again");
  unlink((folder_ + kFailureFile).c_str());
}

std::string Courier::failure_in(const std::string& folder) {
  return open_store(folder)->get(kFailureFile).value_or("");
}

}  // namespace wal2json::command
