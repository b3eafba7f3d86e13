#include "command/sources/common/continuity.h"

namespace wal2json::command {
namespace {

std::string slot_label(const SourceSettings& settings) {
  return "slot " + in_quotes(settings.slot);
}

std::string start_of_server(Connection& sql) {
  return sql.query("SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()) AS time")
      .text(0, "time");
}

void check_same_cluster(const SourceSettings& settings, Connection& sql,
                        const Checkpoint& checkpoint, const std::string& system) {
  if (checkpoint.stream.system == system) return;
  const std::optional<Slot> slot = find_slot(sql, settings.slot);
  if (slot && is_upgrade_of(checkpoint, sql, *slot)) return;
  throw Gap(fmt::format(
      "the destination was filled from another cluster: its identifier is {}, and this server's is "
      "{}{}",
      checkpoint.stream.system, system,
      slot ? "; if pg_upgrade made this one, something was written, or the slot was moved, after "
             "the command last read it"
           : ""));
}

void check_same_stream(const SourceSettings& settings, Connection& sql,
                       const Checkpoint& checkpoint, const std::string& system) {
  const StreamInfo& stored = checkpoint.stream;
  check_same_cluster(settings, sql, checkpoint, system);
  if (stored.slot != settings.slot) {
    throw Gap(fmt::format("the destination was filled from slot {}, not from {}",
                          in_quotes(stored.slot), slot_label(settings)));
  }
  if (stored.format != settings.format) {
    throw Gap(fmt::format("the destination holds format {}, not format {}", stored.format,
                          settings.format));
  }
}

TableNews check_same_history(Connection& sql, Connection& replication, const Result& server,
                             const Slot& slot, Checkpoint& checkpoint, const PeekCommits& peek) {
  const Lsn shared_end = end_of_shared_history(peek, replication, server, slot, checkpoint);
  if (shared_end < end_of_what_is_stored(checkpoint)) {
    Gap gap(
        fmt::format("the destination is at {}, but this server has the same history only up to "
                    "{}: it was restored, or promoted while it was behind",
                    lsn_text(checkpoint.position), lsn_text(shared_end)));
    const bool may_catch_up = shared_end == server.lsn(0, "xlogpos") && is_standby(sql);
    if (may_catch_up) gap.kind = Error::kTransient;
    throw Gap(gap);
  }
  TableNews news;
  std::erase_if(checkpoint.tokens, [&](const auto& entry) {
    if (entry.second.until <= shared_end) return false;
    news.outdated[entry.second.table] = "its copy may show transactions that this server never had";
    return true;
  });
  return news;
}

// The stream has passed every copy of the old cluster's, whose tokens the new one would refuse.
void move_to_upgraded_cluster(Checkpoint& checkpoint, const Slot& slot) {
  inform("this server is an upgrade of the destination's cluster, and nothing is missing");
  checkpoint.tokens.clear();
  checkpoint.history = {};
  checkpoint.position = slot.confirmed;
}

const Slot& readable_slot(const SourceSettings& settings, Lsn position,
                          const std::optional<Slot>& slot) {
  const std::string label = slot_label(settings);
  if (!slot) {
    throw Gap(fmt::format("{} no longer exists, so the changes after {} are lost", label,
                          lsn_text(position)));
  }
  if (slot->plugin != settings.plugin) {
    throw Error(
        Error::kPermanent,
        fmt::format("{} is {}, not for {}", label,
                    slot->plugin.empty() ? "physical" : "for " + slot->plugin, settings.plugin),
        "Choose another name, and add --create.");
  }
  if (!slot->is_in_this_database) {
    throw Error(Error::kPermanent, label + " belongs to database " + in_quotes(slot->database),
                "Connect to that database, or choose another name and add --create.");
  }
  if (slot->awaits_promotion) {
    throw Error(Error::kTransient, label + " cannot be read until this standby is promoted");
  }
  if (!slot->why_lost.empty()) {
    throw Gap(label + " is lost: " + slot->why_lost,
              fmt::format("SELECT pg_drop_replication_slot('{}'), then ", settings.slot));
  }
  return *slot;
}

const Slot& check_slot(const SourceSettings& settings, Lsn position,
                       const std::optional<Slot>& found) {
  const Slot& slot = readable_slot(settings, position, found);
  if (position != 0 && slot.confirmed > position) {
    throw Gap(fmt::format(
        "{} is at {}, past the destination's {}: it was made again, or moved by another reader, or "
        "the destination has lost commits",
        slot_label(settings), lsn_text(slot.confirmed), lsn_text(position)));
  }
  return slot;
}

}  // namespace

// The slot's position is not compared yet, since the stored one may be from before the latest
// commit.
bool check_takeover(const SourceSettings& settings, Connection& sql, Connection& replication,
                    const Checkpoint& stored) {
  const Result server = replication.identify_system();
  if (stored.position != 0) check_same_stream(settings, sql, stored, server.text(0, "systemid"));
  const std::optional<Slot> slot = wait_for_free_slot(sql, settings.slot, true);
  if (stored.position != 0) readable_slot(settings, stored.position, slot);
  return stored.stream.server_start == start_of_server(sql);
}

bool create_slot_if_needed(const SourceSettings& settings, Connection& sql, Connection& replication,
                           const Checkpoint& checkpoint, const Connection::Watch& while_waiting) {
  if (checkpoint.position != 0 || find_slot(sql, settings.slot)) return false;
  if (!settings.creates_slot) {
    throw Error(Error::kPermanent, slot_label(settings) + " does not exist",
                "Add --create to make it.");
  }
  DeadlockWatch deadlocks(sql);
  auto time_to_explain = Clock::now() + 3s;
  create_slot(replication, settings.slot, settings.plugin, [&] {
    while_waiting();
    deadlocks.look({replication.process()});
    if (Clock::now() < time_to_explain) return;
    time_to_explain = Clock::time_point::max();
    inform("the new slot waits for the transactions that are in progress to end");
  });
  inform("created " + slot_label(settings));
  return true;
}

TableNews join_server(const SourceSettings& settings, Connection& sql, Connection& replication,
                      Checkpoint& checkpoint, const PeekCommits& peek) {
  const Result server = replication.identify_system();
  const std::string system = server.text(0, "systemid");
  StreamInfo& stream = checkpoint.stream;
  const bool is_new = checkpoint.position == 0;
  const std::optional<Slot> found = wait_for_free_slot(sql, settings.slot, false);
  reserve_slot(sql, settings.slot);
  if (!is_new) check_same_stream(settings, sql, checkpoint, system);
  const bool is_upgraded = !is_new && stream.system != system;
  if (is_upgraded && found) move_to_upgraded_cluster(checkpoint, *found);

  const Slot& slot = check_slot(settings, checkpoint.position, found);
  TableNews news;
  if (is_new) {
    checkpoint.position = slot.confirmed;
  } else if (!is_upgraded) {
    news = check_same_history(sql, replication, server, slot, checkpoint, peek);
  }
  checkpoint.history.seen_at = std::max(checkpoint.history.seen_at, read_moment(sql).time);
  stream.system = system;
  stream.server_start = start_of_server(sql);
  stream.timeline = is_standby(sql) ? 0 : server.number(0, "timeline");
  stream.slot = settings.slot;
  stream.format = settings.format;
  return news;
}

void check_slot_position(const SourceSettings& settings, Connection& sql,
                         const Checkpoint& checkpoint) {
  check_slot(settings, checkpoint.position, find_slot(sql, settings.slot));
}

}  // namespace wal2json::command
