// wal2json status

#include <nlohmann/json.hpp>

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/engine/life_cycle.h"
#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

using OrderedJson = nlohmann::ordered_json;

// A reader that keeps up is still behind by what was written since its last commit.
constexpr uint64_t kNotableLag = uint64_t{64} << 20;
constexpr uint64_t kNotableKeptWal = uint64_t{1} << 30;

struct Verdict {
  std::string_view state;
  std::string meaning;
  std::string remedy;
};

Verdict judge(const Slot& slot) {
  const std::string drop = slot.plugin == "pgoutput"  // its publications must go too
                               ? fmt::format("wal2json drop --slot {}", slot.name)
                               : fmt::format("SELECT pg_drop_replication_slot('{}');", slot.name);
  if (!slot.why_lost.empty()) {
    return {"lost", "It cannot be read again: " + slot.why_lost + ".",
            "Start over with --create --snapshot and an empty destination, after: " + drop};
  }
  if (slot.awaits_promotion) {
    return {"standby", "It is a copy of the primary's slot, to be read after a promotion."};
  }
  if (slot.is_about_to_be_lost) {
    return {"at_risk", "It is past max_slot_wal_keep_size, and the next checkpoint will end it.",
            "Raise max_slot_wal_keep_size now, and have its reader catch up."};
  }
  if (slot.confirmed == 0) {
    return {"starting", "It is being created, and waits for the transactions in progress.",
            "End those that have been open for long, in pg_stat_activity and pg_prepared_xacts."};
  }
  if (slot.starter_pid != 0) return {"starting", "Its reader is about to read it."};
  if (slot.reader_pid == 0) {
    return {"idle", "Nobody is reading it, so the server keeps ever more WAL for it.",
            "Start its reader. If nobody will: " + drop};
  }
  if (slot.lag_bytes >= kNotableLag) {
    return {"behind", "Its reader has not yet stored all that was written.",
            "If the lag does not fall, look at the reader's messages and at its destination."};
  }
  if (slot.kept_bytes >= kNotableKeptWal) {
    return {"held_back", "Its reader keeps up, but a transaction that is still open keeps the WAL.",
            "End that transaction. Look in pg_stat_activity and pg_prepared_xacts."};
  }
  return {"streaming", "Its reader keeps up."};
}

std::string as_words(const Slot& slot) {
  const Verdict verdict = judge(slot);
  std::string text = fmt::format("{} in database {}: {}\n  {}\n", slot.name, slot.database,
                                 verdict.state, verdict.meaning);
  if (slot.why_lost.empty()) {
    text += fmt::format("  Lag: {}. WAL kept: {}.\n", size_text(slot.lag_bytes),
                        size_text(slot.kept_bytes));
  }
  return verdict.remedy.empty() ? text : fmt::format("{}  Remedy: {}\n", text, verdict.remedy);
}

// The checkpoint of a process that was killed still says that it is copying.
std::vector<TrackedTable> tables_in(const Checkpoint& checkpoint, const Slot& slot) {
  std::vector<TrackedTable> tables;
  for (const auto& [oid, tracked] : checkpoint.tables) {
    TrackedTable& table = tables.emplace_back(tracked);
    if (slot.reader_pid == 0) table.state = after(table.state, event::Interrupted{}, wall_time());
    if (needs_copy(table.state) && table.state.cause.empty())
      table.state.cause = "it has not been copied yet";
    if (table.name.table.empty()) table.name.table = fmt::to_string(oid);
  }
  std::ranges::sort(tables, {}, [](const TrackedTable& table) {
    return std::tie(table.name.schema, table.name.table);
  });
  return tables;
}

std::string as_words(const TrackedTable& table) {
  const TableState& state = table.state;
  std::string text = fmt::format("  {}: {}, {} copied\n", table.name.label(), name_of(state.phase),
                                 count_of(state.rows_copied, "row"));
  if (!state.cause.empty()) text += fmt::format("    Cause: {}\n", state.cause);
  if (!state.remedy.empty()) text += fmt::format("    Remedy: {}\n", state.remedy);
  const auto pause = std::chrono::ceil<std::chrono::seconds>(state.due - wall_time());
  if (pause > 0s) text += fmt::format("    Next copy in {} s\n", pause.count());
  return text;
}

OrderedJson or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson as_object(const TrackedTable& table) {
  return {{"schema", table.name.schema},         {"table", table.name.table},
          {"state", name_of(table.state.phase)}, {"rows_copied", table.state.rows_copied},
          {"cause", or_null(table.state.cause)}, {"remedy", or_null(table.state.remedy)}};
}

OrderedJson as_object(const Slot& slot) {
  const Verdict verdict = judge(slot);
  const uint64_t pid = std::max(slot.reader_pid, slot.starter_pid);
  return {{"slot", slot.name},
          {"database", slot.database},
          {"state", verdict.state},
          {"position", lsn_text(slot.confirmed)},
          {"lag_bytes", slot.lag_bytes},
          {"kept_wal_bytes", slot.kept_bytes},
          {"pid", pid == 0 ? OrderedJson() : OrderedJson(pid)},
          {"meaning", verdict.meaning},
          {"remedy", or_null(verdict.remedy)}};
}

// With a checkpoint there is one slot.
std::string as_json(const std::vector<Slot>& slots, const std::optional<Checkpoint>& checkpoint,
                    const std::string& failure) {
  std::string list;
  for (const Slot& slot : slots) {
    OrderedJson object = as_object(slot);
    if (checkpoint) {
      object["receiver_failure"] = or_null(failure);
      object["tables"] = OrderedJson::array();
      for (const TrackedTable& table : tables_in(*checkpoint, slot))
        object["tables"].push_back(as_object(table));
    }
    add_item(list, object.dump(-1, ' ', false, OrderedJson::error_handler_t::replace), ",\n");
  }
  return fmt::format("[{}]\n", list);
}

std::string as_words(const std::vector<Slot>& slots, const std::optional<Checkpoint>& checkpoint,
                     const std::string& failure) {
  std::string text;
  for (const Slot& slot : slots) {
    add_item(text, as_words(slot), "\n");
    if (!checkpoint) continue;
    if (!failure.empty()) text += fmt::format("  The receiver is failing: {}\n", failure);
    for (const TrackedTable& table : tables_in(*checkpoint, slot)) text += as_words(table);
  }
  return text;
}

std::vector<Slot> slots_to_show(Connection& sql, const std::string& name) {
  if (!name.empty()) return {our_slot(sql, name)};
  std::vector<Slot> slots = list_slots(sql);
  if (slots.empty()) inform("this server has no slot for wal2json");
  return slots;
}

}  // namespace

int run_status(const Settings& settings) {
  std::string name = settings.slot;
  std::optional<Checkpoint> checkpoint;
  std::string failure;
  if (settings.names_destination()) {
    Inspection inspection = inspect_destination(settings);
    if (inspection.slot.empty())
      throw Error(Error::kPermanent, "the destination holds nothing yet");
    if (inspection.checkpoint.position == 0) inform("the destination holds nothing yet");
    name = inspection.slot;
    failure = inspection.destination->failure();
    checkpoint = std::move(inspection.checkpoint);
  }
  Connection sql = connect_to_slot(settings.address, name);
  if (checkpoint) check_same_server(sql, *checkpoint);
  const std::vector<Slot> slots = slots_to_show(sql, name);
  print_answer(settings.as_json ? as_json(slots, checkpoint, failure)
                                : as_words(slots, checkpoint, failure));
  const bool is_any_lost =
      std::ranges::any_of(slots, [](const Slot& slot) { return !slot.why_lost.empty(); });
  return is_any_lost ? Error::kPermanent : 0;
}

}  // namespace wal2json::command
