#include "command/pg/copy_jobs.h"

namespace wal2json::command {
namespace {

constexpr size_t kChunkSize = size_t{64} << 10;

// Each message of a binary COPY is a row: the number of fields, the field's length and its bytes.
// The first also has the header, and the last is only a count of -1.
std::string_view field_of(std::string_view message) {
  constexpr size_t kHeaderSize = 19;
  constexpr size_t kRowOverhead = 6;
  if (message.starts_with("PGCOPY\n")) message.remove_prefix(kHeaderSize);
  return message.substr(std::min(message.size(), kRowOverhead));
}

}  // namespace

CopyJobs::CopyJobs(const Connection& model, size_t tasks, Command command, size_t jobs)
    : command_(std::move(command)), is_abandoned_(tasks) {
  while (jobs_.size() < std::min(jobs, tasks)) {
    processes_.push_back(
        jobs_.emplace_back(model.another(Connection::Mode::kSql)).connection.process());
  }
  for (Job& job : jobs_) threads_.emplace_back([this, &job] { work(job); });
}

CopyJobs::~CopyJobs() {
  is_ending_ = true;
}

std::vector<CopyJobs::Silence> CopyJobs::take_silences(Milliseconds limit) {
  std::vector<Silence> silences;
  for (size_t index = 0; index < jobs_.size(); ++index) {
    if (jobs_[index].silence.load() < limit) continue;
    jobs_[index].silence = 0ms;
    silences.push_back({processes_[index], jobs_[index].task});
  }
  return silences;
}

void CopyJobs::work(Job& job) try {
  for (size_t task = 0; (task = next_task_++) < is_abandoned_.size();) {
    try {
      if (is_abandoned_[task]) throw Error(Error::kTable, "the copy was given up");
      hand_over({Chunk::Kind::kStarted, task});
      job.task = task;
      run(job);
    } catch (const std::exception&) {
      hand_over({.kind = Chunk::Kind::kFailure, .task = task, .failure = std::current_exception()});
    }
  }
} catch (const Stopped&) {
  job.connection.cancel();
}

// An abandoned task is cancelled and read to its end, which leaves the connection fit for the next.
void CopyJobs::run(Job& job) {
  Connection& connection = job.connection;
  const size_t task = job.task;
  bool is_cancelled = false;
  const Connection::Watch watch = [&] {
    throw_if_ending();
    if (is_abandoned_[task] && !std::exchange(is_cancelled, true)) connection.cancel();
  };
  connection.query(command_(connection, task), [&] {
    watch();
    job.silence = job.silence.load() + kTick;
  });
  std::string lines;
  CopyData row;
  for (Connection::Copy state{}; state != Connection::Copy::kEnded;) {
    state = connection.next_copy_data(row);
    if (state == Connection::Copy::kNothingYet) {
      watch();
      job.silence = connection.wait_for_input(kTick) ? 0ms : job.silence.load() + kTick;
      connection.receive();
    } else if (state == Connection::Copy::kMessage && !field_of(row.bytes).empty()) {
      if (lines.size() >= kChunkSize)
        hand_over({Chunk::Kind::kRows, task, std::exchange(lines, {})});
      add_item(lines, field_of(row.bytes), "\n");
    }
  }
  connection.finish_copy(watch);
  hand_over({Chunk::Kind::kLastRows, task, std::move(lines)});
}

void CopyJobs::hand_over(Chunk chunk) {
  const size_t bytes = chunk.bytes.capacity();
  std::vector<Chunk> chunks;
  chunks.push_back(std::move(chunk));
  do throw_if_ending();
  while (!channel_.put(chunks, bytes, kTick));
}

void CopyJobs::throw_if_ending() const {
  if (is_ending_) throw Stopped();
}

}  // namespace wal2json::command
