#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

// A reservation is an advisory lock on this key, which spells "w2js", and a hash of the slot's
// name. Anyone can take such a lock, so it counts only from a role that could read the slot.
constexpr int kReservationKey = 0x77326a73;
constexpr std::string_view kReservations = R"(
WITH reservations AS (
  SELECT pid, classid, objid
  FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity a USING (pid)
    JOIN pg_catalog.pg_roles r ON r.oid = a.usesysid AND (rolreplication OR rolsuper
      OR pg_has_role(r.oid, to_regrole('rds_replication'), 'MEMBER'))
  WHERE locktype = 'advisory' AND pid <> pg_backend_pid()))";

// Columns that only some majors have are read through JSON. 16 calls every lost slot conflicting.
constexpr std::string_view kSlots = R"(
SELECT slot_name, plugin, database, database = current_database() AS here, active_pid, wal_status,
  restart_lsn, confirmed_flush_lsn,
  more->>'invalidation_reason' AS reason,
  pg_is_in_recovery() AND more->>'conflicting' = 'true' AS conflicting,
  pg_is_in_recovery() AND more->>'synced' = 'true' AS copied, more->>'failover' = 'true' AS failover,
  greatest(wal.last - confirmed_flush_lsn, 0) AS lag, greatest(wal.last - restart_lsn, 0) AS kept
FROM pg_catalog.pg_replication_slots s, pg_catalog.to_jsonb(s) more,
  (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
    ELSE pg_current_wal_flush_lsn() END) wal(last))";

// A slot of pgoutput's has publications that are named after it, or after as much of that as fits.
constexpr std::string_view kIsOurSlot = R"(plugin = 'wal2json' OR plugin = 'pgoutput' AND EXISTS (
  SELECT FROM pg_catalog.pg_publication WHERE left(pubname, 47) = left('wal2json_changes_' || slot_name, 47)))";

std::string why_lost(const Result& slots, int row) {
  const std::string reason = slots.text(row, "reason");
  if (reason == "idle_timeout") return "it was idle for longer than idle_replication_slot_timeout";
  if (reason == "wal_level_insufficient") return "the primary's wal_level is no longer logical";
  if (reason == "rows_removed" || slots.flag(row, "conflicting")) {
    return "the primary has removed catalog rows that it needs";
  }
  if (reason.empty() && slots.text(row, "wal_status") != "lost") return "";
  return "it fell further behind than max_slot_wal_keep_size, and its WAL was removed";
}

// The list's syntax is that of synchronous_standby_names, such as: ANY 1 (a, "b c").
bool names_standby(std::string_view list, std::string_view name) {
  while (!list.empty()) {
    const bool is_quoted = list.starts_with('"');
    if (is_quoted) list.remove_prefix(1);
    const std::string_view word = list.substr(0, list.find_first_of(is_quoted ? "\"" : " \t\n,()"));
    if (word == "*" || (!word.empty() && equal_ignoring_case(word, name))) return true;
    list.remove_prefix(std::min(list.size(), word.size() + 1));
  }
  return false;
}

}  // namespace

std::vector<Slot> list_slots(Connection& connection, const std::string& name) {
  const std::string condition =
      name.empty() ? std::string(kIsOurSlot) : "slot_name = " + connection.literal(name);
  const Result found = connection.query(fmt::format(
      "{} SELECT *, CASE WHEN active_pid IS NULL THEN (SELECT min(pid) FROM reservations"
      "   WHERE classid = {} AND objid = pg_catalog.hashtext(slot_name)::oid) END AS starter_pid "
      "FROM ({}) slots WHERE {} ORDER BY 1",
      kReservations, kReservationKey, kSlots, condition));
  std::vector<Slot> slots;
  slots.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    slots.push_back({.name = found.text(row, "slot_name"),
                     .plugin = found.text(row, "plugin"),
                     .database = found.text(row, "database"),
                     .is_in_this_database = found.flag(row, "here"),
                     .restart = found.lsn(row, "restart_lsn"),
                     .confirmed = found.lsn(row, "confirmed_flush_lsn"),
                     .reader_pid = found.number(row, "active_pid"),
                     .starter_pid = found.number(row, "starter_pid"),
                     .lag_bytes = found.number(row, "lag"),
                     .kept_bytes = found.number(row, "kept"),
                     .why_lost = why_lost(found, row),
                     .is_about_to_be_lost = found.text(row, "wal_status") == "unreserved",
                     .fails_over = found.flag(row, "failover"),
                     .awaits_promotion = found.flag(row, "copied")});
  }
  return slots;
}

std::optional<Slot> find_slot(Connection& connection, const std::string& name) {
  const std::vector<Slot> slots = list_slots(connection, name);
  return slots.empty() ? std::nullopt : std::optional(slots.front());
}

Slot our_slot(Connection& connection, const std::string& name) {
  const std::optional<Slot> slot = find_slot(connection, name);
  if (slot && (slot->plugin == "wal2json" || slot->plugin == "pgoutput")) return *slot;
  throw Error(Error::kPermanent,
              fmt::format("slot {} {}", in_quotes(name),
                          slot ? "is not for wal2json or pgoutput" : "does not exist"));
}

Connection connect_to_slot(const Address& address, const std::string& name) {
  Connection first = Connection::open(address);
  if (!first.has_several_hosts() || !is_standby(first)) return first;
  if (!std::ranges::all_of(list_slots(first, name), &Slot::awaits_promotion)) return first;
  Address primary = address;
  primary.target_session_attrs = "primary";
  return Connection::open(primary);
}

void reserve_slot(Connection& sql, const std::string& name) {
  sql.query(
      fmt::format("SELECT pg_catalog.pg_try_advisory_lock_shared({}, pg_catalog.hashtext({}))",
                  kReservationKey, sql.literal(name)));
}

void end_reservation(Connection& sql) {
  sql.query("SELECT pg_catalog.pg_advisory_unlock_all()");
}

std::optional<Slot> wait_for_free_slot(Connection& sql, const std::string& name,
                                       bool with_reservations, Milliseconds patience) {
  const auto deadline = Clock::now() + patience;
  for (;; pause_for(20ms)) {
    std::optional<Slot> slot = find_slot(sql, name);
    if (!slot || slot->awaits_promotion) return slot;
    const uint64_t user = std::max(slot->reader_pid, with_reservations ? slot->starter_pid : 0);
    if (user == 0) return slot;
    if (Clock::now() < deadline) continue;
    throw Error(Error::kTransient,
                fmt::format("slot {} is being read by server process {}", in_quotes(name), user),
                "A slot has one reader at a time. Stop the other, or give this one its own slot.");
  }
}

bool is_standby(Connection& connection) {
  return connection.query("SELECT pg_catalog.pg_is_in_recovery() AS it_is").flag(0, "it_is");
}

void create_slot(Connection& replication, const std::string& name, std::string_view plugin,
                 const Connection::Watch& watch) {
  const bool fails_over = replication.major() >= 17 && !is_standby(replication);
  replication.query(
      fmt::format("CREATE_REPLICATION_SLOT {} LOGICAL {} {}", in_quotes(name), plugin,
                  fails_over ? "(SNAPSHOT 'nothing', FAILOVER)" : "NOEXPORT_SNAPSHOT"),
      watch);
}

void drop_slot(Connection& sql, const std::string& name) {
  sql.query(fmt::format("SELECT pg_catalog.pg_drop_replication_slot({})", sql.literal(name)));
}

Moment read_moment(const Ask& ask) {
  const Result now =
      ask("SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
          "   ELSE pg_current_wal_insert_lsn() END AS position,"
          " (extract(epoch FROM clock_timestamp() - '2000-01-01 UTC') * 1e6)::int8 AS time,"
          " txid_snapshot_xmin(txid_current_snapshot()) AS next_xid");
  return {now.lsn(0, "position"), now.number(0, "time"), now.number(0, "next_xid")};
}

Snapshot read_snapshot(const Ask& ask) {
  const Result found =
      ask("SELECT txid_snapshot_xmax(now) AS next_xid, running FROM txid_current_snapshot() now"
          " LEFT JOIN LATERAL txid_snapshot_xip(now) running ON true");
  Snapshot snapshot{static_cast<uint32_t>(found.number(0, "next_xid"))};
  for (int row = 0; row < found.rows(); ++row) {
    snapshot.running.push_back(static_cast<uint32_t>(found.number(row, "running")));
  }
  return snapshot;
}

// The stream goes only as far as the WAL is flushed, and nothing hurries to flush what an open
// transaction has written. Any commit does, so an empty one is made where that is needed.
Moment flushed_moment(Connection& sql) {
  Moment now = read_moment(sql);
  const Result empty =
      sql.query(fmt::format("SELECT CASE WHEN pg_is_in_recovery() THEN NULL WHEN "
                            "pg_current_wal_flush_lsn() < '{}' THEN txid_current() END AS xid",
                            lsn_text(now.position)));
  if (empty.number(0, "xid") == now.next_xid) ++now.next_xid;
  return now;
}

// Each line of a history has a timeline, its end and a reason, with tabs between them.
std::optional<Lsn> end_of_timeline(Connection& replication, uint64_t current, uint64_t earlier) {
  if (earlier > current) return std::nullopt;
  const std::string history =
      "\n" + replication.query(fmt::format("TIMELINE_HISTORY {}", current)).text(0, "content");
  const std::string opening = fmt::format("\n{}\t", earlier);
  const size_t line = history.find(opening);
  if (line == std::string::npos) return std::nullopt;
  const size_t start = line + opening.size();
  return parse_lsn(history.substr(start, history.find('\t', start) - start));
}

DeadlockWatch::DeadlockWatch(Connection& connection) : connection_(connection) {
  const Result setting = connection.query("SHOW synchronous_standby_names");
  is_synchronous_ = names_standby(setting.text(0, "synchronous_standby_names"),
                                  connection.parameter("application_name"));
}

// A role may not see what other roles' processes wait for. Then any writer is a suspect, unless
// there is another standby to release it.
void DeadlockWatch::look(const std::vector<int>& processes) {
  if (!is_synchronous_ || Clock::now() - last_look_ < 500ms) return;
  last_look_ = Clock::now();
  std::string ours;
  for (const int process : processes) add_item(ours, fmt::to_string(process));
  const Result found = connection_.query(fmt::format(
      "SELECT a.pid, a.backend_xid FROM unnest('{{{}}}'::int[]) ours, pg_catalog.pg_stat_activity a"
      " WHERE a.pid = ANY (pg_blocking_pids(ours)) AND (a.wait_event = 'SyncRep'"
      "   OR a.state IS NULL AND NOT EXISTS (SELECT FROM pg_catalog.pg_stat_replication"
      "     WHERE application_name <> current_setting('application_name')))"
      " ORDER BY 1 LIMIT 1",
      ours));
  const std::string suspect =
      found.rows() == 0 ? ""
                        : fmt::format("{} {}", found.text(0, "pid"), found.text(0, "backend_xid"));
  if (std::exchange(suspect_, suspect) != suspect) suspected_since_ = last_look_;
  if (suspect.empty() || last_look_ - suspected_since_ < 3s) return;
  throw Error(Error::kPermanent,
              fmt::format("this reader must wait for the writer in process {}, which waits for "
                          "this reader as its synchronous standby",
                          found.text(0, "pid")),
              "Take this reader out of synchronous_standby_names until it is streaming.");
}

}  // namespace wal2json::command
