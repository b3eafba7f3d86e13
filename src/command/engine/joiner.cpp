#include "command/engine/joiner.h"

#include <cstring>

namespace wal2json::command {
namespace {

using Kind = Change::Kind;
using Scope = CopyProgress::Scope;
using Side = Records::Side;

// Each is in the checkpoint, and takes a query of its own. Past this a new copy is cheaper.
constexpr size_t kMostSingleRows = 10000;

// It comes before the two lines of a held change.
struct HeldChange {
  size_t begin_size;
  uint32_t transaction;
  bool lacks_values;
};

// Formats 1 and 2 can be told to leave the schema out.
bool names(const TableName& truncated, std::string_view json_name) {
  const TableName name = Table::named(json_name).name;
  return truncated.table == name.table &&
         (truncated.schema.empty() || truncated.schema == name.schema);
}

// Rows are placed by their columns' names.
bool has_renamed_key(const CopyProgress& progress, const TableSchema& schema) {
  for (const auto& [leaf, unread] : progress.unread) {
    for (const KeyColumns::Column& column : unread.columns.columns) {
      if (position_of(column.json_name, schema) != column.position) return true;
    }
  }
  return false;
}

}  // namespace

Joiner::Joiner(const Pipeline& pipeline, Writer& writer, CopyTasks& tasks)
    : pipeline_(pipeline),
      tracker_(pipeline.tracker),
      records_(pipeline.session.records()),
      writer_(writer),
      tasks_(tasks) {}

void Joiner::take(const Change& change) {
  if (change.kind == Kind::kBegin) tracker_.note_begin(change);
  if (!pipeline_.settings.takes_snapshots) return writer_.write(change);
  if (change.is_row()) return route_row(change);
  switch (change.kind) {
    case Kind::kBegin:
      begin_ = change.line;
      is_begin_due_ = true;
      has_left_out_ = false;
      return;
    case Kind::kCommit:
      if (!is_begin_due_ || !has_left_out_) send(change);
      is_begin_due_ = false;
      return;
    case Kind::kSchema: return take_schema(change);
    case Kind::kTruncate: return take_truncate(change);
    case Kind::kStale: return take_stale(change);
    default: return send(change);
  }
}

void Joiner::send(const Change& change) {
  if (std::exchange(is_begin_due_, false)) writer_.write({.kind = Kind::kBegin, .line = begin_});
  writer_.write(change);
}

// An update that moves its row between ranges is a delete and an insert, each judged alone.
// NOLINTNEXTLINE(misc-no-recursion): a half has no halves
void Joiner::route_row(const Change& row, bool lacks_values) {
  const TableState& state = tracker_.track(row).state;
  if (state.phase == Phase::kLive) return send(row);
  const Fate fate = fate_of(row, row.kind == Kind::kInsert ? Side::kNew : Side::kOld);
  if (row.kind == Kind::kUpdate && fate != fate_of(row, Side::kNew)) {
    route_half(row, Side::kOld);
    return route_half(row, Side::kNew);
  }
  has_left_out_ |= fate.kind != Fate::Kind::kSend;
  if (fate.kind == Fate::Kind::kHold) return hold(row, *fate.task, lacks_values);
  if (fate.kind == Fate::Kind::kDrop) return;
  if (state.progress.scope == Scope::kNone) {
    tracker_.announce_stale(row.oid);
  } else if (lacks_values) {
    return read_row_again(row);
  }
  send(row);
}

void Joiner::route_half(const Change& update, Side side) {  // NOLINT(misc-no-recursion)
  const bool lacks_values = side == Side::kNew && !records_.is_whole(update);
  records_.read(records_.half_of(update, side), update.from, [&](Change half) {
    half.oid = update.oid;
    half.leaf = update.leaf;
    half.transaction = update.transaction;
    half.begin = update.begin;
    route_row(half, lacks_values);
  });
}

Joiner::Fate Joiner::fate_of(const Change& row, Side side) {
  TrackedTable& tracked = tracker_.track(row);
  const CopyProgress& progress = tracked.state.progress;
  if (progress.scope == Scope::kNone) return fate_before_copy(row, tracked);
  const auto found = progress.unread.find(row.leaf);
  if (found == progress.unread.end()) return {};
  const UnreadRows& unread = found->second;
  std::optional<KeyRange> range = KeyRange();
  if (!unread.columns.empty()) {
    const std::optional<Key> key = records_.key_in(row, side, unread.columns);
    if (!key) {
      tracker_.apply(row.oid, event::Outdated{"its key was changed during its copy"});
      return fate_before_copy(row, tracked);
    }
    range = unread.range_with(*key);
  }
  if (!range) return {};
  Task* task = tasks_.find(row.oid, row.leaf, &*range);
  return {task != nullptr ? Fate::Kind::kHold : Fate::Kind::kDrop, task};
}

// A log gets the changes of a table that the stream has called stale until its copy starts, and
// those of any table whose copy has failed or will be refused.
Joiner::Fate Joiner::fate_before_copy(const Change& row, TrackedTable& tracked) {
  note_partition(row, tracked);
  if (Task* task = tasks_.find(row.oid, row.leaf)) return {Fate::Kind::kHold, task};
  Destination& destination = pipeline_.destination;
  const TableState& state = tracked.state;
  const bool is_sent =
      destination.abilities.keeps_history && state.is_stale &&
      (!state.progress.has_gap || state.failures > 0 || destination.refusal_of_copy(*row.table));
  return {is_sent ? Fate::Kind::kSend : Fate::Kind::kDrop};
}

// It may be newer than the list of tables.
void Joiner::note_partition(const Change& change, TrackedTable& tracked) {
  if (!tracked.state.progress.unread.try_emplace(change.leaf).second) return;
  tracked.altered_by = change.transaction;
  tasks_.wishes.push_back({change.oid, change.leaf});
  if (tracked.state.phase == Phase::kWaiting && tracked.state.due <= wall_time())
    tracker_.expect_copy_soon();
}

void Joiner::read_row_again(const Change& insert) {
  UnreadRows& unread = tracker_.track(insert).state.progress.unread.at(insert.leaf);
  unread.rows.insert(records_.key_in(insert, Side::kNew, unread.columns).value());
  tasks_.wishes.push_front({insert.oid, insert.leaf});
  if (unread.rows.size() <= kMostSingleRows) return;
  tracker_.apply(insert.oid, event::Outdated{"too many of its keys were changed during its copy"});
}

// A piece has its own description, which may be older. So this one is sent again after it.
void Joiner::take_schema(const Change& schema) {
  TrackedTable& tracked = tracker_.track(schema);
  if (tracked.state.phase != Phase::kLive) tracked.altered_by = schema.transaction;
  if (has_renamed_key(tracked.state.progress, schema.table->schema)) {
    tracker_.apply(schema.oid, event::Outdated{"its key was changed during its copy"});
  }
  tasks_.for_each(schema.oid, [&](Task& task) {
    const Table& table = *schema.table;
    const bool has_only_name = table.schema.record.empty();
    task.shapes.insert(shape_of(table.json_name, table.schema));
    task.shapes.size() > 1 || has_only_name ? tasks_.cancel(task) : hold(schema, task);
  });
  send(schema);
}

// The ranges that are stored are rightly empty after it. A partition's has a stale of its own.
void Joiner::take_truncate(const Change& truncate) {
  for (const Change& part : truncate.parts.empty() ? std::span(&truncate, 1) : truncate.parts) {
    if (tasks_.size() == 0 || part.table == nullptr) continue;
    if (!part.table->schema.record.empty() && part.is_of_partition()) continue;
    tasks_.for_each(0, [&](Task& task) {
      if (!task.piece) {
        task.truncated_names.insert(part.table->json_name);
      } else if (names(part.table->name, task.piece->json_name)) {
        tasks_.cancel(task);
      }
    });
  }
  send(truncate);
}

// If it is about the rows of one table that holds rows, it is a change like any other: a piece that
// is yet to come may have seen it.
void Joiner::take_stale(const Change& stale) {
  TrackedTable& tracked = tracker_.track(stale);
  TableState& state = tracked.state;
  tracked.altered_by = stale.transaction;
  has_left_out_ = true;
  const auto unread = state.progress.unread.find(stale.leaf);
  const bool is_listed = unread != state.progress.unread.end();
  const bool may_be_seen = stale.transaction != 0;
  const bool is_of_rows = may_be_seen && is_listed && stale.reason() == "unknown";
  Task* task = tasks_.find(stale.oid, stale.leaf);
  if (is_of_rows || (may_be_seen && stale.leaf == stale.oid)) {
    if (task != nullptr && task->columns.empty() && !task->is_empty_root) return hold(stale, *task);
    const bool is_left_to_copy = is_unsent(state) || state.progress.scope != Scope::kNone;
    if (is_of_rows && is_left_to_copy && !unread->second.is_begun) return;
  }
  if (stale.leaf != stale.oid && take_stale_partition(stale, tracked)) return;
  if (!is_unsent(state)) send(stale);
  // The plugin says no more of the table in this transaction, whatever partitions it gains.
  if (!is_of_rows) tracker_.restart(stale.oid);
  if (stale.leaf != stale.oid) note_partition(stale, tracked);
}

// Gives whether the other partitions can stay as they are. Consumers then get a copy of this one in
// place of the stale, which many would take to be about the whole table.
bool Joiner::take_stale_partition(const Change& stale, TrackedTable& tracked) {
  TableState& state = tracked.state;
  const std::string reason = stale.reason();
  const bool joins = reason == "attached" || reason == "selected";
  if (!joins && reason != "truncated" && reason != "detached") return false;
  const auto has_other_partitions = [&] {
    return state.phase == Phase::kLive || state.progress.scope != Scope::kNone;
  };
  if (has_other_partitions()) tasks_.cancel(stale.oid, stale.leaf);
  if (!has_other_partitions()) return false;

  const auto unread = state.progress.unread.find(stale.leaf);
  const bool has_rows = !joins && (unread == state.progress.unread.end() ||
                                   unread->second.is_begun || unread->second.has_own_markers);
  const TakeChange take = [&](const Change& marker) { send(marker); };
  if (has_rows && !(pipeline_.destination.abilities.has_copy_markers &&
                    records_.empty_partition(stale.record, take))) {
    return false;
  }
  // The plugin tells of only the first truncate in a transaction, so the partition is read again.
  if (reason == "detached") {
    state.progress.unread.erase(stale.leaf);
  } else {
    tracker_.apply(stale.oid, event::PartitionChanged{stale.leaf});
  }
  if (state.phase == Phase::kLive) tracked.altered_by = 0;
  tasks_.wishes.push_back({stale.oid, stale.leaf});
  return true;
}

void Joiner::hold(const Change& change, Task& task, bool lacks_values) {
  const std::string_view begin = change.from == Change::From::kLate ? change.begin : begin_;
  const HeldChange held{begin.size(), change.transaction, lacks_values};
  std::string bytes(reinterpret_cast<const char*>(&held), sizeof held);
  task.held.add(bytes.append(begin).append(change.line));
}

// What one piece has seen, the task's later ones see too.
void Joiner::release(Task& task, const Snapshot* snapshot) {
  task.held.drain([&](std::string_view bytes) {
    HeldChange held{};
    std::memcpy(&held, bytes.data(), sizeof held);
    if (snapshot != nullptr && snapshot->saw(held.transaction)) return;
    bytes.remove_prefix(sizeof held);
    records_.read(bytes.substr(held.begin_size), Change::From::kLate, [&](Change change) {
      change.oid = task.sent_as;
      change.leaf = task.leaf;
      change.transaction = held.transaction;
      change.begin = bytes.substr(0, held.begin_size);
      if (change.is_row()) return route_row(change, held.lacks_values);
      if (change.kind == Kind::kStale) return take_stale(change);
      if (!task.is_over) hold(change, task);
      send(change);
    });
  });
}

bool is_truncated(const Task& task, const PieceStart& piece) {
  return std::ranges::any_of(task.truncated_names, [&](const std::string& truncated) {
    return names(Table::named(truncated).name, piece.json_name);
  });
}

}  // namespace wal2json::command
