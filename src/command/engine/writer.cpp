#include "command/engine/writer.h"

#include <malloc.h>

namespace wal2json::command {
namespace {

// A commit costs a few syncs or round trips, which a backlog should seldom pay.
constexpr Milliseconds kBetweenCommits = 1s;

// The heap keeps what is freed, for speed. Without a trim it would stay as large as any burst.
constexpr Milliseconds kBetweenTrims = 1min;

uint64_t& counter_for(std::map<std::string, uint64_t, std::less<>>& counts,
                      std::string_view table) {
  const auto found = counts.find(table);
  return found != counts.end() ? found->second : counts[std::string(table)];
}

}  // namespace

Writer::Writer(const Pipeline& pipeline)
    : checkpoint_(pipeline.checkpoint),
      session_(pipeline.session),
      destination_(pipeline.destination),
      tracker_(pipeline.tracker),
      metrics_(pipeline.metrics),
      committed_(pipeline.checkpoint) {}

// NOLINTNEXTLINE(misc-no-recursion): a part has no parts
void Writer::admit(const Change& change, const TakeChange& take) {
  if (!change.parts.empty() && !destination_.abilities.truncates_together) {
    for (const Change& part : change.parts) admit(part, take);
    return;
  }
  if (is_in_parts_) {
    if (destination_.is_overdue()) commit();
    if (is_already_stored(change)) return;
  }
  take(change);
}

void Writer::write(const Change& change) {
  has_changes_ = true;
  is_awaited_ |= change.from != Change::From::kCopy;
  if (change.kind == Change::Kind::kSchema) return tracker_.write_schema(change);
  if (!change.is_row()) tracker_.note(change);
  const Destination::Written written = destination_.write(change);
  if (change.table == nullptr) return;
  if (written == Destination::Written::kNothing) write_completed(change);
  if (written == Destination::Written::kTableIsStale) {
    tracker_.note_stale(*change.table, change.table->schema.oid, "key");
  }
  if (change.is_row() && metrics_.are_served())
    metrics_.count_row(*change.table, change.line.size());
}

void Writer::write_completed(Change update) {
  const std::optional<std::string> line = session_.records().with_unchanged_values(update);
  if (line) update.line = *line;
  update.is_completed = true;
  destination_.write(update);
  if (!line) tracker_.note_stale(*update.table, update.oid, "unchanged");
}

bool Writer::let_destination_work() {
  const bool has_work = destination_.has_work() && checkpoint_.partly_stored.empty();
  if (has_work) destination_.work();
  has_changes_ |= has_work;
  tracker_.take_findings();
  return has_work;
}

// Changes are counted by table, so the count still holds if the list of tables has been changed,
// as it may have been to get past an error. Schemas are not counted, since each run has its own.
bool Writer::is_already_stored(const Change& change) {
  if (change.kind == Change::Kind::kBegin || change.kind == Change::Kind::kCommit) return false;
  const bool is_notice = change.kind == Change::Kind::kStale || change.kind == Change::Kind::kGone;
  if (is_notice && session_.traits().watches_catalog) return false;
  const std::string_view table =
      change.table != nullptr ? change.table->json_name : std::string_view();
  uint64_t& seen = counter_for(seen_, table);
  uint64_t& held = counter_for(checkpoint_.partly_stored, table);
  if (change.kind == Change::Kind::kSchema) return seen < held;
  if (++seen <= held) return true;
  held = seen;
  return false;
}

void Writer::advance(Lsn position) {
  if (position <= checkpoint_.position) return;
  tracker_.write_departures(position);
  checkpoint_.position = position;
  checkpoint_.partly_stored.clear();
  is_in_parts_ = false;
}

// The server sends a transaction whose commit is at the very position that it starts from.
void Writer::start_in_parts(Lsn commit_lsn) {
  advance(commit_lsn);
  seen_.clear();
  is_in_parts_ = true;
}

bool Writer::is_commit_due(bool is_caught_up) const {
  if (destination_.wants_commit()) return true;
  const bool has_moved = checkpoint_.position != committed_.position ||
                         checkpoint_.history.next_xid != committed_.history.next_xid;
  if (!has_uncommitted() && !has_moved) return false;
  const bool is_awaited = is_caught_up && (is_awaited_ || tracker_.has_uncommitted());
  const Milliseconds pause = destination_.abilities.between_commits;
  return Clock::now() - last_commit_ >= (is_awaited ? pause : std::max(pause, kBetweenCommits));
}

void Writer::settle() {
  while (destination_.settle()) tracker_.take_findings();
}

// After an error here the session ends, so it does no harm that `committed_` has run ahead.
void Writer::commit(bool is_last) {
  settle();
  session_.before_commit();
  destination_.commit(committed_.update_to(checkpoint_), is_last);
  metrics_.has_stored_changes |= has_changes_;
  if (metrics_.are_served()) metrics_.tables_set_aside = tracker_.labels_set_aside().size();
  has_changes_ = is_awaited_ = false;
  tracker_.note_commit();
  last_commit_ = Clock::now();
  if (last_commit_ - last_trim_ < kBetweenTrims) return;
  malloc_trim(0);
  last_trim_ = last_commit_;
}

}  // namespace wal2json::command
