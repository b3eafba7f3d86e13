#include "command/pg/copy_jobs.h"

namespace wal2json::command {
namespace {

// Only a small table's rows and the markers come in less than this at once.
constexpr size_t kTrickle = size_t{8} << 10;

// What a chunk costs beyond its bytes, so that the queue has a bound for empty tables too.
constexpr size_t kChunkOverhead = size_t{16} << 10;

}  // namespace

void CopyJobs::Job::serve() try {
  for (;;) {
    std::unique_lock lock(jobs_.mutex_);
    jobs_.has_news_.wait(lock, [&] { return work_ || jobs_.is_ending_; });
    lock.unlock();
    jobs_.throw_if_ending();
    is_cancelled_ = false;
    try {
      work_(*this);
    } catch (const std::exception&) {
      jobs_.put({.task = task_, .failure = std::current_exception()});
    }
    silence_ = 0ms;
    lock.lock();
    work_ = nullptr;
    lock.unlock();
    jobs_.wake_();
  }
} catch (const Stopped&) {
  connection_.cancel();
}

// An abandoned task is cancelled and read to its end, which leaves the connection fit for the next.
void CopyJobs::Job::watch() {
  jobs_.throw_if_ending();
  if (is_abandoned_ && !std::exchange(is_cancelled_, true)) connection_.cancel();
}

Result CopyJobs::Job::query(const std::string& sql) {
  return connection_.query(sql, [this] {
    watch();
    silence_ = silence_.load() + kTick;
  });
}

void CopyJobs::Job::copy(const std::string& sql,
                         const std::function<void(std::string_view)>& take) {
  query(sql);
  CopyData row;
  size_t bytes_since_wait = 0;
  for (Connection::Copy state{}; state != Connection::Copy::kEnded;) {
    state = connection_.next_copy_data(row);
    if (state == Connection::Copy::kNothingYet) {
      watch();
      if (bytes_since_wait > 0) is_flowing_ = std::exchange(bytes_since_wait, 0) > kTrickle;
      wait_for_rows();
      connection_.receive();
    } else if (state == Connection::Copy::kMessage) {
      bytes_since_wait += row.bytes.size();
      take(row.bytes);
    }
  }
  connection_.finish_copy([this] { watch(); });
  silence_ = 0ms;
}

// A server that has to wake this thread for each message soon shares one processor with it. So
// while rows are flowing, they are left to gather in the socket.
void CopyJobs::Job::wait_for_rows() {
  constexpr auto kTimeToGather = 150us;
  if (is_flowing_ && !connection_.wait_for_input(0ms)) std::this_thread::sleep_for(kTimeToGather);
  silence_ = connection_.wait_for_input(kTick) ? 0ms : silence_.load() + kTick;
}

void CopyJobs::Job::hand_over(Chunk chunk) {
  if (is_abandoned_) return;
  const size_t bytes = chunk.bytes.size();
  chunk.task = task_;
  jobs_.put(std::move(chunk));
  jobs_.wait_for_rate(bytes);
}

CopyJobs::CopyJobs(const Connection& model, const CopySettings& settings,
                   std::function<void()> wake)
    : model_(model), settings_(settings), wake_(std::move(wake)) {}

CopyJobs::~CopyJobs() {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  lock.unlock();
  has_news_.notify_all();
  channel_.take(0ms);
}

bool CopyJobs::has_idle_job() const {
  const std::lock_guard lock(mutex_);
  return jobs_.size() < settings_.jobs ||
         std::ranges::any_of(jobs_, [](const Job& job) { return !job.work_; });
}

void CopyJobs::start(uint64_t task, std::function<void(Job&)> work) {
  std::unique_lock lock(mutex_);
  auto job = std::ranges::find_if(jobs_, [](const Job& each) { return !each.work_; });
  if (job == jobs_.end()) {
    job = jobs_.emplace(job, *this, model_.another(Connection::Mode::kSql));
    job->thread_ = std::jthread(&Job::serve, &*job);
  }
  job->task_ = task;
  job->is_abandoned_ = false;
  job->work_ = std::move(work);
  lock.unlock();
  has_news_.notify_all();
}

void CopyJobs::abandon(uint64_t task) {
  for (Job& job : jobs_) {
    if (job.task_ == task) job.is_abandoned_ = true;
  }
}

std::vector<int> CopyJobs::take_silent_processes(Milliseconds limit) {
  std::vector<int> processes;
  for (Job& job : jobs_) {
    if (job.silence_.load() < limit) continue;
    job.silence_ = 0ms;
    processes.push_back(job.process_);
  }
  return processes;
}

void CopyJobs::put(Chunk chunk) {
  const size_t bytes = chunk.bytes.capacity() + kChunkOverhead;
  std::vector<Chunk> chunks;
  chunks.push_back(std::move(chunk));
  do throw_if_ending();
  while (!channel_.put(chunks, bytes, kTick));
  wake_();
}

// The time that reading the bytes took counts towards their cost, but time spent idle does not.
void CopyJobs::wait_for_rate(size_t bytes) {
  if (settings_.rate == 0) return;
  const auto cost = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(
      static_cast<double>(bytes) / static_cast<double>(settings_.rate)));
  std::unique_lock lock(mutex_);
  const auto end = paid_until_ = std::max(paid_until_, Clock::now() - kTick) + cost;
  has_news_.wait_until(lock, end, [&] { return is_ending_.load(); });
}

void CopyJobs::throw_if_ending() const {
  if (is_ending_) throw Stopped();
}

}  // namespace wal2json::command
