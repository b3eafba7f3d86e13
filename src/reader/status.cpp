#include "reader/status.h"

#include <cstdio>

#include "reader/base/json.h"
#include "reader/server/slots.h"
#include "reader/stream/preflight.h"
#include "reader/stream/selection.h"

namespace wal2json::reader {
namespace {

// A reader that keeps up is still behind by what was written since its last commit.
constexpr uint64_t kNotableLag = uint64_t{64} << 20;
constexpr uint64_t kNotableKeptWal = uint64_t{1} << 30;

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Fault(Fault::kLasting, "could not write to standard output");
  }
}

void print_finding(std::string_view severity, std::string_view message, std::string_view hint) {
  print(concat(severity, ": ", message, "\n", hint.empty() ? "" : concat("  hint: ", hint, "\n")));
}

struct Verdict {
  std::string_view state;
  std::string meaning;
  std::string remedy;
};

Verdict judge(const Slot& slot) {
  const std::string drop = concat("SELECT pg_drop_replication_slot('", slot.name, "');");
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
  if (slot.copier_pid != 0) {
    return {"copying",
            "Its reader is copying tables, and the server keeps the WAL until it is done."};
  }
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
  std::string text = concat(slot.name, " in database ", slot.database, ": ", verdict.state, "\n  ",
                            verdict.meaning, "\n");
  if (slot.why_lost.empty()) {
    text += concat("  Lag: ", size_text(slot.lag_bytes), ". WAL kept: ", size_text(slot.kept_bytes),
                   ".\n");
  }
  return verdict.remedy.empty() ? text : concat(text, "  Remedy: ", verdict.remedy, "\n");
}

std::string as_object(const Slot& slot) {
  const Verdict verdict = judge(slot);
  const uint64_t pid = std::max(slot.reader_pid, slot.copier_pid);
  return concat(
      R"({"slot":)", json::quote(slot.name), R"(,"database":)", json::quote(slot.database),
      R"(,"state":")", verdict.state, R"(","position":")", lsn_text(slot.confirmed),
      R"(","lag_bytes":)", slot.lag_bytes, R"(,"kept_wal_bytes":)", slot.kept_bytes, R"(,"pid":)",
      pid == 0 ? "null" : concat(pid), R"(,"meaning":)", json::quote(verdict.meaning),
      R"(,"remedy":)", verdict.remedy.empty() ? "null" : json::quote(verdict.remedy), "}");
}

}  // namespace

bool check(const Settings& settings) {
  Connection connection = connect_to_slot(settings.address, settings.slot);
  int errors = check_replication(connection, print_finding);
  const auto extension = Extension::find(connection);
  if (!extension) throw Extension::absence(connection, "the check");
  const PluginOptions options = options_of_today(settings, connection);
  refuse_malformed_exclusions(options);
  if (extension->check(connection, options, print_finding) > 0) return false;
  errors += check_right_to_copy(connection, *extension, options, {}, print_finding);
  check_failover(connection, print_finding);
  if (errors > 0) return false;
  const size_t count = extension->tables(connection, options).size();
  inform(concat("no errors; the options select ", count, count == 1 ? " table" : " tables"));
  return true;
}

bool status(const Settings& settings, bool as_json) {
  Connection connection = connect_to_slot(settings.address, settings.slot);
  const std::vector<Slot> slots = list_slots(connection, settings.slot);
  if (slots.empty() && !settings.slot.empty()) {
    throw Fault(Fault::kLasting, concat("slot ", in_quotes(settings.slot), " does not exist"));
  }
  if (!settings.slot.empty() && slots.front().plugin != "wal2json") {
    throw Fault(Fault::kLasting, concat("slot ", in_quotes(settings.slot), " is not for wal2json"));
  }
  if (slots.empty()) inform("this server has no slot for wal2json");
  std::string text;
  for (const Slot& slot : slots) {
    add_item(text, as_json ? as_object(slot) : as_words(slot), as_json ? ",\n" : "\n");
  }
  print(as_json ? concat("[", text, "]\n") : text);
  return std::ranges::all_of(slots, [](const Slot& slot) { return slot.why_lost.empty(); });
}

}  // namespace wal2json::reader
