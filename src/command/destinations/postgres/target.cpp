#include "command/destinations/postgres/target.h"

#include "command/model/value_text.h"

namespace wal2json::command::postgres {
namespace {

// A clean stop still commits, and brings the sequences up to date.
constexpr Milliseconds kGraceAtStop = 5s;

// A policy is to cause an error, and not hide rows. The slot is acknowledged after each commit, so
// that must be durable.
constexpr std::string_view kTargetSettings =
    "SET row_security = off; SET client_min_messages = error; SET jit = off; SET work_mem = '32MB';"
    "SET default_transaction_read_only = off; SET synchronize_seqscans = off;"
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off';";

Connection connect_to_target(const std::string& uri) try {
  return Connection::open({.dbname = uri, .keeps_stored_values = true});
} catch (const Error& error) {
  throw Error(error.kind, fmt::format("could not connect to the target: {}", error.what()),
              error.remedy);
}

}  // namespace

bool is_passing(const ServerError& error) {
  constexpr std::string_view kInUse = "55006";  // by this very transaction, so waiting is of no use
  constexpr std::string_view kReadOnly = "25006";
  return (error.kind == Error::kTransient && error.sqlstate != kInUse) ||
         error.sqlstate == kReadOnly;
}

Target::Target(const std::string& uri, const std::string& encoding)
    : connection_(connect_to_target(uri)) {
  connection_.delay_stops(kGraceAtStop);
  read(fmt::format("{}{}SET client_encoding = {}", kValueSettings, kTargetSettings,
                   literal(encoding)));
  // A statement of a process that was killed would otherwise keep its locks to its end.
  if (major() >= 14) read("SET client_connection_check_interval = '1s'");
}

void Target::act_as_replica() {
  try {
    read("SET session_replication_role = replica");
  } catch (const ServerError& error) {
    if (is_passing(error)) throw;
  }
  is_replica_ =
      read("SHOW session_replication_role").text(0, "session_replication_role") != "origin";
}

std::string Target::grant_for_replica() const {
  const std::string role = in_quotes(connection_.parameter("session_authorization"));
  return major() >= 15 ? fmt::format(
                             "As a superuser of the target, run: GRANT SET ON PARAMETER "
                             "session_replication_role TO {};",
                             role)
                       : fmt::format(
                             "As a superuser of the target, run: ALTER ROLE {} SET "
                             "session_replication_role = replica;",
                             role);
}

// The source may have deferred a constraint. So it is checked only at the end of an attempt, which
// is the last moment at which a table can be blamed.
Result Target::write(const std::string& sql) {
  if (std::exchange(is_in_transaction_, true)) return read(sql);
  return read("BEGIN; SET CONSTRAINTS ALL DEFERRED;" + sql);
}

Rejection Target::attempt(const std::function<void()>& work) try {
  write("SAVEPOINT attempt");
  work();
  read("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; RELEASE attempt");
  return std::nullopt;
} catch (const ServerError& error) {
  return undo(error);
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  return undo({error, ""});
}

Rejection Target::attempt(const std::string& sql) {
  return attempt([&] { read(sql); });
}

Rejection Target::undo(const ServerError& error) {
  if (is_passing(error)) throw Error(Error::kTransient, error.what(), error.remedy);
  read("ROLLBACK TO attempt; RELEASE attempt");
  ServerError rejection = error;
  rejection.kind = Error::kTable;
  return rejection;
}

void Target::write_one_of(const std::vector<std::string>& alternatives) {
  Rejection rejection;
  for (const std::string& sql : alternatives) {
    rejection = attempt(sql);
    if (!rejection) return;
  }
  if (rejection) throw ServerError(*rejection);
}

void Target::commit(const std::string& last_sql) {
  if (is_in_transaction_ || !last_sql.empty()) write(last_sql + ";COMMIT");
  is_in_transaction_ = false;
}

void Target::roll_back() {
  read("ROLLBACK");
  is_in_transaction_ = false;
}

// IF NOT EXISTS would need the right to create one even if it exists.
void Target::create_schema(const std::string& name) {
  if (read("SELECT FROM pg_namespace WHERE nspname = " + literal(name)).rows() > 0) return;
  write("CREATE SCHEMA " + in_quotes(name));
}

void Target::rename(std::string_view kind, const TableName& from, const TableName& to) {
  TableName now = from;
  const auto rename_to = [&](const std::string& name) {
    if (name == now.table) return;
    write(fmt::format("ALTER {} {} RENAME TO {}", kind, now.label(), in_quotes(name)));
    now.table = name;
  };
  if (from.schema != to.schema) {
    // The other schema may have the present name in use.
    if (from.table != to.table) rename_to(spare_name(from).table);
    create_schema(to.schema);
    write(fmt::format("ALTER {} {} SET SCHEMA {}", kind, now.label(), in_quotes(to.schema)));
    now.schema = to.schema;
  }
  rename_to(to.table);
}

TableName Target::spare_name(const TableName& name) {
  const Result free = read(fmt::format(
      R"(SELECT name FROM generate_series(1, 100000) n,
           LATERAL (SELECT (left({0}, CASE WHEN octet_length({0}) > 50 THEN 12 ELSE 50 END)
                            || '_old_' || n)::name AS name) candidate
         WHERE (SELECT count(*) FROM pg_class WHERE relname = name) +
               (SELECT count(*) FROM pg_type WHERE typname = name) = 0 LIMIT 1)",
      literal(name.table)));
  return {name.schema, free.text(0, "name")};
}

}  // namespace wal2json::command::postgres
