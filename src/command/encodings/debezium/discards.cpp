#include "command/encodings/debezium/discards.h"

namespace wal2json::command::debezium {
namespace {

// A turn lasts as long as the stream has had since the last one, within these limits.
constexpr Milliseconds kShortestTurn = 20ms;
constexpr Milliseconds kLongestTurn = 250ms;

// The stream waits this long at most for one topic, and for a third of the time in all.
constexpr Milliseconds kLongestHurry = 1s;
constexpr int kTimePerHurryTime = 3;

// Each has a file, and a share of memory. Those that a copy waits for are not held to this.
constexpr size_t kMostOpenJobs = 16;

constexpr Milliseconds kBetweenChecksOfRetention = 10s;

}  // namespace

Discards::Discards(Sink& sink, const Context& context, Topics& topics, Events& events, Style style)
    : sink_(sink), context_(context), topics_(topics), events_(events), style_(style) {
  for (auto& [table, topic] : topics.all()) {
    if (topic.discard) job_of(topic);
  }
}

bool Discards::Job::has_work() const {
  if (failure) return false;
  return !topic->discard.value().awaits_copy || (is_wanted && topic->held == nullptr);
}

Discards::Job& Discards::job_of(Topic& topic) {
  const auto [entry, is_new] = jobs_by_topic_.try_emplace(&topic);
  if (is_new) entry->second = jobs_.insert(jobs_.end(), {&topic});
  return *entry->second;
}

Error Discards::with_remedy(const Topic& topic, std::string_view problem) const {
  return {Error::kTable, fmt::format("its earlier rows cannot be deleted: {}", problem),
          fmt::format(
              "To start it over, empty the consumers' copies and delete the topic {}: --snapshot "
              "fills that again.",
              in_quotes(sink_.name_of_topic(topic.name)))};
}

std::optional<Error> Discards::refusal(Topic& topic) {
  if (!topic.has_rows && !topic.discard) return std::nullopt;
  if (topic.layout && !topic.layout->has_key) {
    if (!topic.has_rows) return std::nullopt;
    Error error = with_remedy(topic, "it has no key");
    error.remedy =
        "Give it a primary key or a unique index on NOT NULL columns, or add --truncates. " +
        error.remedy;
    return error;
  }
  if (topic.discard && job_of(topic).failure) return job_of(topic).failure;
  Clock::time_point& checked_at = checked_at_[&topic];
  if (topic.held != nullptr || Clock::now() < checked_at + kBetweenChecksOfRetention)
    return std::nullopt;
  std::optional<Error> error = refusal_for_retention(topic);
  if (!error) checked_at = Clock::now();
  return error;
}

std::optional<Error> Discards::refusal_for_retention(const Topic& topic) {
  const Offsets kept = sink_.starts_of(topic.name);
  for (size_t partition = 0; partition < kept.size(); ++partition) {
    if (kept[partition] <= (topic.starts.empty() ? 0 : topic.starts.at(partition))) continue;
    Error error = with_remedy(topic, "retention has dropped the start of its topic");
    error.remedy += " With cleanup.policy=compact or retention.ms=-1 it cannot happen again.";
    return error;
  }
  return std::nullopt;
}

// What has been read stays of use, since each row has its offset.
void Discards::start(Topic& topic, bool awaits_copy, std::optional<Lsn> lsn) {
  if (!topic.has_rows && !topic.discard) return;
  topic.discard = {sink_.ends_of(topic.name), awaits_copy, lsn};
  topic.has_rows = false;
  topics_.store(topic);
  Job& job = job_of(topic);
  job.is_wanted = true;
  job.swept.reset();
  repeat_failure(topic);
}

void Discards::end_copy(Topic& topic) {
  if (!topic.discard) return;
  topic.discard->awaits_copy = false;
  topics_.store(topic);
}

// Until the copy starts, the discard has no end, and so is about no row.
bool Discards::prepare_copy(Topic& topic, bool has_begun) {
  if (!has_begun && topic.has_rows && !topic.discard && !refusal(topic)) {
    topic.discard = {Offsets(sink_.ends_of(topic.name).size()), true};
    topics_.store(topic);
  }
  if (!topic.discard) return true;
  Job& job = job_of(topic);
  job.is_wanted = true;
  return topic.held != nullptr || job.failure;
}

void Discards::repeat_failure(const Topic& topic) {
  const auto found = jobs_by_topic_.find(&topic);
  if (found == jobs_by_topic_.end() || !found->second->failure) return;
  untold_.push_back({topic.json_name, found->second->failure});
}

bool Discards::has_work() const {
  return std::ranges::any_of(jobs_, &Job::has_work);
}

// The jobs take turns, so a small topic does not wait for a large one.
void Discards::work() {
  const auto start = Clock::now();
  const auto deadline =
      start + std::clamp<Clock::duration>(start - last_turn_, kShortestTurn, kLongestTurn);
  const auto may_work = [&](const Job& job) {
    return job.has_work() && (job.held != nullptr || open_jobs_ < kMostOpenJobs);
  };
  auto job = std::ranges::find_if(jobs_, may_work);
  if (job == jobs_.end()) job = std::ranges::find_if(jobs_, &Job::has_work);
  if (job == jobs_.end()) return;
  jobs_.splice(jobs_.end(), jobs_, job);
  if (job->topic->held == nullptr) {
    read(*job, deadline);
  } else if (sweep(*job, deadline)) {
    finish(*job->topic);
  }
  last_turn_ = Clock::now();
}

void Discards::hurry(Topic& topic) {
  if (!topic.discard || topic.held != nullptr) return;
  Job& job = job_of(topic);
  const auto start = Clock::now();
  const bool is_paid = hurry_paid_until_ < start + kTimePerHurryTime * kLongestHurry;
  if (job.was_hurried || job.failure || !is_paid || open_jobs_ >= 2 * kMostOpenJobs) return;
  job.was_hurried = job.is_wanted = true;
  read(job, start + kLongestHurry);
  hurry_paid_until_ =
      std::max(hurry_paid_until_, start) + kTimePerHurryTime * (Clock::now() - start);
}

// Once it is at the end, the events that are written keep the rows up to date.
void Discards::read(Job& job, Clock::time_point deadline) try {
  Topic& topic = *job.topic;
  if (job.held == nullptr) {
    job.failure = refusal_for_retention(topic);
    if (job.failure) return repeat_failure(topic);
    job.reader = sink_.read_back(topic.name, topic.starts);
    job.held = std::make_unique<HeldRows>(topic, style_);
    ++open_jobs_;
  }
  const auto note = [&](const Event& event, int64_t offset) { job.held->note(event, offset); };
  if (!job.reader->read(deadline, note)) return;
  job.reader.reset();
  topic.held = job.held.get();
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  open_jobs_ -= job.held != nullptr ? 1 : 0;
  job = {.topic = job.topic, .failure = with_remedy(*job.topic, error.what())};
  repeat_failure(*job.topic);
}

// Gives whether it is done.
bool Discards::sweep(Job& job, Clock::time_point deadline) {
  const SourceInfo source = SourceInfo::of_now(context_, {});
  const Place place{source, job.topic->discard.value().lsn};
  while (Clock::now() < deadline) {
    const auto next = job.held->next(job.swept);
    if (!next) return true;
    const auto& [at, holding] = *next;
    // Equal rows with no key go one at a time, as there may be millions.
    if (at.has_key() || holding.count_before(job.held->end_of(at.partition)) <= 1) job.swept = at;
    sweep_key(job, at, holding, place);
  }
  return false;
}

// A consumer that goes by a key's payload might get a delete from another partition too late.
void Discards::sweep_key(Job& job, const HeldRows::Place& at, const Holding& holding,
                         const Place& source) {
  const int64_t end = job.held->end_of(at.partition);
  const HeldRow* latest = holding.latest();
  const HeldRow* wanted = latest != nullptr && latest->offset >= end ? latest : nullptr;
  if (!at.has_key()) {
    const HeldRow& oldest = holding.rows().front();
    if (oldest.offset < end) events_.write_steps(*job.topic, at, {{&oldest, &oldest}}, source);
  } else if (wanted != nullptr ? !holding.is_only(*wanted) : !job.held->is_live_elsewhere(at)) {
    events_.write_steps(*job.topic, at, holding.steps_to(wanted), source);
  }
}

// Every row that is left has been sent since the discard, so a later one need read no further back.
void Discards::finish(Topic& topic) {
  topic.starts = topic.discard.value().ends;
  cancel(topic);
}

void Discards::cancel(Topic& topic) {
  const auto node = jobs_by_topic_.extract(&topic);
  if (node.empty()) return;
  open_jobs_ -= node.mapped()->held != nullptr ? 1 : 0;
  jobs_.erase(node.mapped());
  topic.discard.reset();
  topic.held = nullptr;
  topics_.store(topic);
}

}  // namespace wal2json::command::debezium
