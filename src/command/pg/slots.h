#pragma once

// What a server says of its slots and its WAL, in the same terms on every major.

#include <optional>
#include <string>
#include <vector>

#include "command/model/copies.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct Slot {
  std::string name;
  std::string plugin;
  std::string database;
  bool is_in_this_database = false;
  Lsn restart = 0;           // the oldest WAL that it needs
  Lsn confirmed = 0;         // 0 while it is being created
  uint64_t reader_pid = 0;   // of the server process that is reading it
  uint64_t starter_pid = 0;  // of another session that has reserved it; see reserve_slot
  uint64_t lag_bytes = 0;
  uint64_t kept_bytes = 0;
  std::string why_lost;              // empty if it can be read
  bool is_about_to_be_lost = false;  // the next checkpoint removes WAL that it needs
  bool fails_over = false;
  bool awaits_promotion = false;  // it is a standby's copy of a failover slot
};

// Every slot that may be the command's, or the slot of that name whatever its plugin.
std::vector<Slot> list_slots(Connection& connection, const std::string& name = "");
std::optional<Slot> find_slot(Connection& connection, const std::string& name);

// Throws unless it exists, and is for a plugin that the command reads.
Slot our_slot(Connection& connection, const std::string& name);

// Of several hosts, this passes over a standby that has no such slot of its own to read.
Connection connect_to_slot(const Address& address, const std::string& name);

// While the command starts, the server shows its slot as inactive. A reservation tells other
// runs that the slot is in use all the same. It ends with the session, if not before.
void reserve_slot(Connection& sql, const std::string& name);
void end_reservation(Connection& sql);

// A client that was killed or fenced keeps its slot for a moment, so this waits some seconds before
// it throws. A reservation counts only `with_reservations`, since it may be left from this process.
std::optional<Slot> wait_for_free_slot(Connection& sql, const std::string& name,
                                       bool with_reservations, Milliseconds patience = 10s);

bool is_standby(Connection& connection);

// From 17 it is a failover slot, unless the server is a standby.
void create_slot(Connection& replication, const std::string& name, std::string_view plugin,
                 const Connection::Watch& watch);

void drop_slot(Connection& sql, const std::string& name);

struct Moment {
  Lsn position = 0;  // past all that has been committed
  ServerTime time = 0;
  uint64_t next_xid = 0;  // each earlier transaction that wrote anything ended before `position`
};

// The stream gets to this position when more is written, or else within some seconds.
Moment read_moment(const Ask& ask);

inline Moment read_moment(Connection& sql) {
  return read_moment(sql.asker());
}

// The transactions that a query would see now.
Snapshot read_snapshot(const Ask& ask);

inline Snapshot read_snapshot(Connection& sql) {
  return read_snapshot(sql.asker());
}

// The stream gets to this one at once.
Moment flushed_moment(Connection& sql);

// Where the server's timeline left an earlier one, or nothing if it was never on that one.
std::optional<Lsn> end_of_timeline(Connection& replication, uint64_t current, uint64_t earlier);

// A new slot waits for writers. If those wait in turn for this program, as their
// synchronous standby, neither would ever go on. This notices that, and throws.
class DeadlockWatch {
 public:
  explicit DeadlockWatch(Connection& connection);

  // Takes the server processes that are working for this program.
  void look(const std::vector<int>& processes);

 private:
  Connection& connection_;
  bool is_synchronous_ = false;
  Clock::time_point last_look_ = Clock::now();
  std::string suspect_;
  Clock::time_point suspected_since_;
};

}  // namespace wal2json::command
