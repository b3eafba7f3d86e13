#pragma once

// A second PostgreSQL database, the target, whose tables are kept equal to the source's.

#include "command/model/destination.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct PostgresSettings {
  std::string uri;  // of the target. It may have a password
  Address source;   // for what no stream carries, such as sequences
  std::string slot;
  bool brings_whole_schema = false;
  size_t jobs = 1;  // of pg_restore

  // A reload may change the rest.
  bool operator==(const PostgresSettings& other) const {
    return uri == other.uri && brings_whole_schema == other.brings_whole_schema;
  }
};

// It connects at its first use.
std::unique_ptr<Destination> open_postgres(PostgresSettings settings);

}  // namespace wal2json::command
