#include "command/engine/engine.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kFirstPause = 100ms;
constexpr Milliseconds kLongestPause = 10s;

void fail_if_set_aside(const Tracker& tracker) {
  const std::vector<std::string> labels = tracker.labels_set_aside();
  if (labels.empty()) return;
  throw Error(Error::kPermanent,
              fmt::format("all is stored but {} set aside: {}", count_of(labels.size(), "table"),
                          fmt::join(labels, ", ")),
              "The warnings above, and wal2json status with --to, give the cause and the remedy.");
}

}  // namespace

void Engine::check(Source& source) try {
  const Entries stored = destination_.peek();
  has_checkpoint_ = !stored.empty();
  had_checkpoint_ |= has_checkpoint_ && !has_started_;
  if (!source.check(stored) && !has_started_) destination_.check_for_other_writer();
} catch (const Gap& gap) {
  throw with_remedy(gap);
}

Engine::Ending Engine::run(Source& source, const EngineSettings& settings) {
  if (!settings.until_now) until_ = settings.until;
  bool is_start = true;
  for (Milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const Clock::time_point start = Clock::now();
    try {
      const Follower::Outcome outcome = attempt(source, settings, std::exchange(is_start, false));
      return outcome == Follower::Outcome::kReload ? Ending::kReload : Ending::kDone;
    } catch (const Error& error) {
      metrics_.streaming = 0;
      if (!has_started_) source.undo_creation();
      if (!is_worth_retrying(error, settings)) throw;
      if (Clock::now() - start > kLongestPause) pause = kFirstPause;
      warn(error.what(), error.remedy);
      inform(fmt::format("trying again in {:.1f} s", std::chrono::duration<double>(pause).count()));
    }
    pause_for(pause);
    ++metrics_.reconnects;
    if (reload_requested()) return Ending::kReload;
  }
}

// An error before the first commit is most likely a mistake in the command. A run with an end does
// not wait for a disk that has been full since it began, as its scheduler will start another.
bool Engine::is_worth_retrying(const Error& error, const EngineSettings& settings) const {
  if (error.kind != Error::kTransient || !has_started_ || !settings.reconnects) return false;
  const bool has_end = settings.until_now || settings.until;
  return !has_end || metrics_.has_stored_changes ||
         dynamic_cast<const DiskFull*>(&error) == nullptr;
}

Follower::Outcome Engine::attempt(Source& source, const EngineSettings& settings,
                                  bool is_start) try {
  // Another process may have taken over while this one was cut off.
  if (!is_start && destination_.abilities.fences_writers) source.check_slot_is_free();
  Entries stored = destination_.recover();
  has_checkpoint_ = !stored.empty();
  Checkpoint checkpoint = Checkpoint::read(stored);
  const std::unique_ptr<Session> session = source.connect(checkpoint, stored);
  Tracker tracker(settings, checkpoint, *session, destination_);
  const Pipeline pipeline{settings, checkpoint, *session, destination_, tracker, metrics_};
  Writer writer(pipeline);
  tracker.resume(session->resume([&] { destination_.show_presence(); }), is_start);
  stored.clear();
  writer.commit();
  has_started_ = has_checkpoint_ = true;
  destination_.before_copies();

  const Follower::Outcome outcome = copy_and_follow(pipeline, writer);
  // A stop in the middle of a large transaction leaves that uncommitted, and what came before it
  // committed but not yet shown to users. Recovery discards the one and shows the other.
  destination_.recover();
  const bool has_reached_end = outcome == Follower::Outcome::kReachedEnd;
  if (outcome != Follower::Outcome::kReload)
    destination_.before_exit(has_reached_end ? until_ : std::nullopt);
  if (has_reached_end && (settings.takes_snapshots || !destination_.abilities.keeps_history))
    fail_if_set_aside(tracker);
  return outcome;
} catch (const Gap& gap) {
  throw with_remedy(gap);
} catch (const Stopped&) {
  if (destination_.abilities.fences_writers) throw;
  destination_.recover();
  if (has_started_) destination_.before_exit(std::nullopt);
  throw;
}

Follower::Outcome Engine::copy_and_follow(const Pipeline& pipeline, Writer& writer) {
  StreamInfo& info = pipeline.checkpoint.stream;
  Backfill backfill(pipeline, writer);
  if (pipeline.settings.until_now && !until_) until_ = pipeline.session.now();
  info.has_uncopied_rows |= !info.knows_all_tables;
  const std::unique_ptr<ChangeStream> stream = pipeline.session.follow();
  inform(fmt::format("streaming slot {} from {}", in_quotes(info.slot),
                     lsn_text(pipeline.checkpoint.position)));
  metrics_.streaming = 1;
  const Follower::Outcome outcome = Follower(pipeline, writer, backfill, *stream, until_).run();
  metrics_.streaming = 0;
  return outcome;
}

// A gap's own remedy is only the first step of starting over.
Error Engine::with_remedy(const Gap& gap) const {
  const bool must_be_emptied =
      has_checkpoint_ && (destination_.abilities.commits_checkpoint || had_checkpoint_);

  return {gap.kind, gap.what(),
          fmt::format("{}To start over, {}{}run with --create --snapshot.",
                      gap.alternative.empty() ? "" : gap.alternative + " ", gap.remedy,
                      must_be_emptied ? destination_.how_to_empty() + ", and " : "")};
}

}  // namespace wal2json::command
