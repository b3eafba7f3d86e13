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

class Tracker {
 public:
  Tracker(const EngineSettings& settings, Checkpoint& checkpoint, Session& session,
          Destination& destination);

  // At the start of a session. `is_start` ends every pause, as the user may have mended something.
  void resume(const TableNews& news, bool is_start);

  // It does nothing to a table that is not tracked.
  void apply(Oid table, const TableEvent& event);

  // The table's copy has failed. With `was_begun`, the destination has had a part of it.
  void set_aside(Oid table, const Error& error, bool was_begun);
  std::vector<std::string> labels_set_aside() const;

  // A schema may have to be written between notices, so this passes it on by itself.
  void write_schema(const Change& schema);

  // For any other change, before it is written.
  void note(const Change& change);
  void note_stale(const Table& table, Oid oid, const std::string& reason);

  // Sends a gone for each table that has left the options, if its time has come at that position.
  void write_departures(Lsn position);

  void take_requests();

  // The next copy is due at that time or at that position, or sooner if a table goes stale.
  void expect_next_copy(WallTime time, Lsn position = kNever);
  bool is_copy_due() const;

  // Ends the pauses of the tables that are waiting, since the run is about to end.
  void end_pauses();

  // Whether a table's phase has changed, or a notice has been written, since the last commit.
  bool has_uncommitted() const { return has_uncommitted_; }
  void note_commit() { has_uncommitted_ = false; }

 private:
  TrackedTable& track(const Change& change);
  void outdate(const std::map<Oid, std::string>& causes);
  void outdate_lost_tables();
  void write_notice(Change::Kind kind, Oid table, std::string_view reason);

  const EngineSettings& settings_;
  Checkpoint& checkpoint_;
  Session& session_;
  Destination& destination_;

  WallTime next_copy_ = WallTime::max();
  Lsn position_of_next_copy_ = kNever;
  Lsn next_departure_ = 0;  // no table's gone_at is earlier
  std::set<Oid> reported_stale_;

  // The stream has changes of these, but consumers lack their rows and have not been told so.
  std::set<Oid> uncopied_;

  bool is_before_reselection_ = false;  // of the current transaction
  bool has_uncommitted_ = false;
};

}  // namespace wal2json::command
