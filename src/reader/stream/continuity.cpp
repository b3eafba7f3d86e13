#include "reader/stream/continuity.h"

#include "reader/stream/history.h"

namespace wal2json::reader {
namespace {

// A reader that was killed or fenced keeps its slot for a moment.
constexpr Milliseconds kPatienceWithBusySlot = 10s;

std::string slot_label(const Settings& settings) {
  return concat("slot ", in_quotes(settings.slot));
}

Fault gap(const Destination& destination, const State& state, const std::string& what_happened,
          std::string_view also = "") {
  const bool has_state = state.position != 0 && destination.traits.outlives_process;
  return {Fault::kLasting, what_happened,
          concat("To start over, ", also, has_state ? destination.how_to_empty() : "",
                 has_state ? ", and " : "", "run with --create --snapshot.")};
}

Fault gap(const Writer& writer, const std::string& what_happened, std::string_view also = "") {
  return gap(writer.destination(), writer.state(), what_happened, also);
}

void check_same_stream(const Settings& settings, Connection& sql, const Destination& destination,
                       const State& state, const std::string& system) {
  const Source& stored = state.ledger.source;
  const auto refuse = [&](const auto&... parts) {
    throw gap(destination, state, concat(parts...));
  };
  if (stored.system != system) {
    const std::optional<Slot> slot = find_slot(sql, settings.slot);
    if (!slot || !is_upgrade_of(state, sql, *slot)) {
      refuse("the destination was filled from another cluster: its identifier is ", stored.system,
             ", and this server's is ", system,
             slot ? "; if pg_upgrade made this one, something was written, or the slot was moved,"
                    " after the command last read it"
                  : "");
    }
  }
  if (stored.slot != settings.slot) {
    refuse("the destination was filled from slot ", in_quotes(stored.slot), ", not from ",
           slot_label(settings));
  }
  if (stored.format != settings.format->name) {
    refuse("the destination holds format ", stored.format, ", not format ", settings.format->name);
  }
}

void check_same_history(Connection& sql, Connection& replication, const Result& server,
                        const Slot& slot, Writer& writer) {
  const State& state = writer.state();
  const Lsn shared_end = end_of_shared_history(sql, replication, server, slot, state);
  if (shared_end < state.position || (shared_end == state.position && !state.partly_held.empty())) {
    Fault fault = gap(
        writer, concat("the destination is at ", lsn_text(state.position),
                       ", but this server has the same history only up to ", lsn_text(shared_end),
                       ": it was restored, or promoted while it was behind"));
    const bool may_catch_up = shared_end == server.lsn(0, "xlogpos") && is_standby(sql);
    if (may_catch_up) fault.kind = Fault::kPassing;
    throw fault;
  }
  // A snapshot may have seen transactions that this server never had.
  if (writer.evidence().after_copies.end > shared_end) writer.evidence().after_copies = {};
  Ledger& ledger = writer.ledger();
  std::erase_if(ledger.tokens, [&](const auto& entry) {
    if (entry.second.until <= shared_end) return false;
    ledger.tables[entry.second.table].mark_stale();
    return true;
  });
}

// The stream has passed every snapshot of the old cluster, whose tokens the new one would refuse.
void move_to_upgraded_cluster(Writer& writer, const Slot& slot) {
  inform("this server is an upgrade of the destination's cluster, and nothing is missing");
  writer.ledger().tokens.clear();
  writer.evidence() = {};
  writer.advance(slot.confirmed);
}

// A reservation may be left from this very process, so it only stands in the way of a newcomer.
std::optional<Slot> wait_for_free_slot(const Settings& settings, Connection& sql,
                                       bool is_newcomer) {
  const auto deadline = Clock::now() + kPatienceWithBusySlot;
  for (;; pause_for(20ms)) {
    std::optional<Slot> slot = find_slot(sql, settings.slot);
    if (!slot || slot->awaits_promotion) return slot;
    const uint64_t user = std::max(slot->reader_pid, is_newcomer ? slot->copier_pid : 0);
    if (user == 0) return slot;
    if (Clock::now() < deadline) continue;
    throw Fault(Fault::kPassing,
                concat(slot_label(settings), " is being read by server process ", user),
                "A slot has one reader at a time. Stop the other, or give this one its own slot.");
  }
}

const Slot& readable_slot(const Settings& settings, const Destination& destination,
                          const State& state, const std::optional<Slot>& slot) {
  const std::string label = slot_label(settings);
  if (!slot) {
    throw gap(destination, state,
              concat(label, " no longer exists, so the changes after ", lsn_text(state.position),
                     " are lost"));
  }
  if (slot->plugin != "wal2json") {
    throw Fault(Fault::kLasting,
                concat(label, " is ", slot->plugin.empty() ? "physical" : "for " + slot->plugin,
                       ", not for wal2json"),
                "Choose another name, and add --create.");
  }
  if (!slot->is_in_this_database) {
    throw Fault(Fault::kLasting, concat(label, " belongs to database ", in_quotes(slot->database)),
                "Connect to that database, or choose another name and add --create.");
  }
  if (slot->awaits_promotion) {
    throw Fault(Fault::kPassing, concat(label, " cannot be read until this standby is promoted"));
  }
  if (!slot->why_lost.empty()) {
    throw gap(destination, state, concat(label, " is lost: ", slot->why_lost),
              concat("SELECT pg_drop_replication_slot('", settings.slot, "'), then "));
  }
  return *slot;
}

const Slot& check_slot(const Settings& settings, const Writer& writer,
                       const std::optional<Slot>& found) {
  const Slot& slot = readable_slot(settings, writer.destination(), writer.state(), found);
  const Lsn position = writer.state().position;
  if (position != 0 && slot.confirmed > position) {
    throw gap(writer, concat(slot_label(settings), " is at ", lsn_text(slot.confirmed),
                             ", past the destination's ", lsn_text(position),
                             ": it was made again, or moved by another reader"));
  }
  return slot;
}

}  // namespace

void check_takeover(const Settings& settings, Connection& sql, const Destination& destination,
                    const State& stored) {
  const Result server = sql.another(Connection::Mode::kReplication).identify_system();
  if (stored.position != 0) {
    check_same_stream(settings, sql, destination, stored, server.text(0, "systemid"));
  }
  // A clone of the cluster has its identifier, but seldom its slot. The slot's position is not
  // compared yet, since the stored one may be from before the latest commit.
  const std::optional<Slot> slot = wait_for_free_slot(settings, sql, true);
  if (stored.position != 0) readable_slot(settings, destination, stored, slot);
}

bool create_slot_if_needed(const Settings& settings, Connection& sql, Connection& replication,
                           const State& state) {
  if (state.position != 0 || find_slot(sql, settings.slot)) return false;
  if (!settings.creates_slot) {
    throw Fault(Fault::kLasting, concat(slot_label(settings), " does not exist"),
                "Add --create to make it.");
  }
  DeadlockWatch deadlocks(sql);
  auto time_to_explain = Clock::now() + 3s;
  create_slot(replication, settings.slot, [&] {
    deadlocks.look({replication.process()});
    if (Clock::now() < time_to_explain) return;
    time_to_explain = Clock::time_point::max();
    inform("the new slot waits for the transactions that are in progress to end");
  });
  inform(concat("created ", slot_label(settings)));
  return true;
}

void join_source(const Settings& settings, Connection& sql, Connection& replication,
                 Writer& writer) {
  const Result server = replication.identify_system();
  const std::string system = server.text(0, "systemid");
  writer.set_database(server.text(0, "dbname"));
  Source& source = writer.ledger().source;
  const bool is_new = writer.state().position == 0;
  const std::optional<Slot> slot = wait_for_free_slot(settings, sql, false);
  reserve_slot(sql, settings.slot);
  if (!is_new) check_same_stream(settings, sql, writer.destination(), writer.state(), system);
  const bool is_upgraded = !is_new && source.system != system;
  if (is_upgraded && slot) move_to_upgraded_cluster(writer, *slot);

  const Slot& usable = check_slot(settings, writer, slot);
  if (is_new) {
    writer.advance(usable.confirmed);
  } else if (!is_upgraded) {
    check_same_history(sql, replication, server, usable, writer);
  }
  writer.note_server_time(read_moment(sql).time);
  source.system = system;
  source.timeline = is_standby(sql) ? 0 : server.number(0, "timeline");
  source.slot = settings.slot;
  source.format = settings.format->name;
}

void keep_slot_for_copies(const Settings& settings, Connection& sql) {
  reserve_slot(sql, settings.slot);
  wait_for_free_slot(settings, sql, false);
}

void check_slot_position(const Settings& settings, Connection& sql, const Writer& writer) {
  check_slot(settings, writer, find_slot(sql, settings.slot));
}

void check_lost_topics(const Settings& settings, Writer& writer) {
  const std::vector<std::string> tables = writer.forget_lost_topics();
  for (const std::string& table : tables) {
    const std::string loss = concat("the topic of table ", table, " was deleted");
    if (!settings.takes_snapshots) {
      Fault fault = gap(writer, loss + ", so its rows are lost");
      fault.hint.insert(0, "Add --snapshot to copy the table again. ");
      throw fault;
    }
    inform(loss + ", so the table will be copied again");
  }
}

}  // namespace wal2json::reader
