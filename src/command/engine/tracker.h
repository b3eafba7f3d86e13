#pragma once

// Keeps the checkpoint's tables true of what the destination has been given. It turns changes into
// events of the life cycle, and tells the destination and the user what the engine has decided.

#include "command/engine/life_cycle.h"
#include "command/engine/settings.h"
#include "command/model/destination.h"
#include "command/model/source.h"

namespace wal2json::command {

// As TrackedTable::sent_key. It is stored, so its text must not change.
std::string key_of(const TableSchema& schema);

// A table of current rows cannot have a column for only some of them.
Error unlike_partitions();

class Tracker {
 public:
  Tracker(const EngineSettings& settings, Checkpoint& checkpoint, Session& session,
          Destination& destination);

  // At the start of a session. `is_start` ends every pause, as the user may have mended something.
  void resume(const TableNews& news, bool is_start);

  // It does nothing to a table that is not tracked.
  void apply(Oid table, const TableEvent& event);

  // Called when an event has undone all that was planned or copied of a table, or it is gone.
  std::function<void(Oid)> on_restart;

  // Has the table's copy planned anew, from a new list.
  void restart(Oid table);

  // Gives up any piece that the destination has only the start of, in that partition or in all.
  void give_up_torn_pieces(Oid table, std::optional<Oid> leaf = std::nullopt);

  // The table's copy has failed.
  void set_aside(Oid table, const Error& error);
  std::vector<std::string> labels_set_aside() const;

  void note_begin(const Change& begin) { commit_lsn_ = begin.lsn().value_or(0); }

  // The table that a change of the stream's is about. It starts to track one that is new.
  TrackedTable& track(const Change& change);

  // Tells consumers, unless they know, that what they have of the table no longer fits its changes.
  void announce_stale(Oid table);

  // A schema may have to be written between notices, so this passes it on by itself.
  void write_schema(const Change& schema);

  // For any other change, before it is written.
  void note(const Change& change);
  void note_stale(const Table& table, Oid oid, const std::string& reason);

  // Sends a gone for each table that has left the options, if its time has come at that position.
  void write_departures(Lsn position);

  void take_requests();
  void take_findings();

  // The next copy is due at that time, or sooner if a table goes stale.
  void expect_next_copy(WallTime time) { next_copy_ = time; }
  void expect_copy_soon() { next_copy_ = std::min(next_copy_, wall_time()); }
  bool is_copy_due() const;

  // Ends the pauses of the tables that are waiting, since the run is about to end.
  void end_pauses();

  // Whether a table's phase has changed, or a notice has been written, since the last commit.
  bool has_uncommitted() const { return has_uncommitted_; }
  void note_commit() { has_uncommitted_ = false; }

 private:
  void follow_columns(const Change& schema, TrackedTable& tracked);
  bool is_superseded(const Change& schema, const TrackedTable& tracked) const;
  void forget(Oid table);
  void outdate(const std::map<Oid, std::string>& causes);
  void outdate_lost_tables();
  void write_notice(Change::Kind kind, Oid table, std::string_view reason);

  const EngineSettings& settings_;
  Checkpoint& checkpoint_;
  Session& session_;
  Destination& destination_;

  WallTime next_copy_ = WallTime::max();
  Lsn next_departure_ = 0;         // no table's gone_at is earlier
  std::set<Oid> reported_stale_;   // to the user
  std::set<Oid> announced_stale_;  // to consumers

  Lsn commit_lsn_ = 0;  // of the current transaction, if the format tells it
  bool has_uncommitted_ = false;
};

}  // namespace wal2json::command
