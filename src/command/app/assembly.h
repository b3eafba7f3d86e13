#pragma once

// Makes the source and the destination that the settings name. Nothing else knows them all.

#include "command/app/settings.h"
#include "command/model/source.h"

namespace wal2json::command {

std::unique_ptr<Source> open_source(const Settings& settings);

// For the one process that writes it.
std::unique_ptr<Destination> open_destination(const Settings& settings, const std::string& database,
                                              CallCounters& counters);

// For a look at its checkpoint, or a request, beside the process that writes it.
struct Inspection {
  std::unique_ptr<Destination> destination;
  Checkpoint checkpoint;
  std::string slot;  // that of the settings, or else the checkpoint's
};

// Throws if the checkpoint is of another cluster, which may well have a slot of the same name.
void check_same_server(Connection& sql, const Checkpoint& checkpoint);

// Throws too if the slot is another database's.
void check_same_database(Connection& sql, const Inspection& inspection);

// Tells the user too.
void request_copies(Destination& destination, const std::set<Oid>& tables);

// Throws if the settings name another slot than the one that it was filled from.
Inspection inspect_destination(const Settings& settings);

}  // namespace wal2json::command
