#pragma once

// Standard output keeps no checkpoint, and pgoutput forgets what the catalog was like. Yet a column
// must stay withheld after a rename, and a table that is dropped between two runs must be told of.
// So the pins and the known tables are then the comment on the slot's first publication.

#include "command/model/checkpoint.h"
#include "command/pg/connection.h"

namespace wal2json::command::pgoutput {

class StateOnServer {
 public:
  StateOnServer(Connection& sql, std::string slot) : sql_(sql), slot_(std::move(slot)) {}

  // The tables count only if the slot has got to where they were stored. Otherwise it has news that
  // they lack.
  void read(Checkpoint& checkpoint);

  // New pins are written at once, and new tables seldom unless it `is_last`. Throws if the role may
  // not, and there are pins.
  void write(const Checkpoint& checkpoint, bool is_last);

 private:
  Connection& sql_;
  const std::string slot_;
  Pins pins_;
  std::map<Oid, std::string> catalog_;
  Clock::time_point next_write_;
};

}  // namespace wal2json::command::pgoutput
