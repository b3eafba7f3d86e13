#pragma once

// What the command keeps in the target's schema wal2json: the checkpoint's entries beside its own,
// and the requests for copies. Users keep it across releases.

#include <set>

#include "command/destinations/postgres/target.h"
#include "command/model/checkpoint.h"

namespace wal2json::command::postgres {

inline constexpr std::string_view kOwnSchema = "wal2json";

bool has_state(Target& target);
void create_state(Target& target);

// All of them, or those that are named.
Entries read_entries(Target& target, const std::vector<std::string>& names = {});
std::string sql_to_store(const Target& target, const Entries& changes);

// Waits a few seconds for another writer's session to end, and else throws.
void lock_out_other_writers(Target& target);

// Whether a crash has emptied the unlogged tables since the last call that was committed.
bool has_lost_unlogged_rows(Target& target);

void add_requests(Target& target, const std::set<Oid>& tables);

// The next commit forgets them.
std::set<Oid> remove_requests(Target& target);

}  // namespace wal2json::command::postgres
