#include "command/destinations/postgres/state.h"

#include "command/pg/catalog.h"

namespace wal2json::command::postgres {
namespace {

constexpr const char* kStateTables = R"(
CREATE TABLE wal2json.state (name text PRIMARY KEY, value text NOT NULL);
CREATE TABLE wal2json.requests (oid oid NOT NULL);
CREATE UNLOGGED TABLE wal2json.canary ();
ALTER TABLE wal2json.requests REPLICA IDENTITY FULL;
INSERT INTO wal2json.canary DEFAULT VALUES)";

// Entries are stored in ASCII, which a database of any encoding can hold.
std::string percent_encoded(std::string_view bytes) {
  std::string text;
  for (const char& byte : bytes) {
    const bool is_plain = byte != '%' && is_ascii({&byte, 1});
    text += is_plain ? std::string(1, byte) : '%' + to_hex({&byte, 1});
  }
  return text;
}

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (size_t mark = 0; (mark = text.find('%')) != std::string_view::npos;) {
    bytes.append(text.substr(0, mark)).append(from_hex(text.substr(mark + 1, 2)));
    text.remove_prefix(std::min(text.size(), mark + 3));
  }
  return bytes.append(text);
}

}  // namespace

bool has_state(Target& target) {
  return target.read("SELECT WHERE to_regclass('wal2json.state') IS NOT NULL").rows() > 0;
}

void create_state(Target& target) try {
  target.create_schema(std::string(kOwnSchema));
  target.commit(kStateTables);
} catch (const ServerError& error) {
  throw Error(error.kind, fmt::format("could not set up the target: {}", error.what()),
              "The role needs CREATE on that database, or a schema wal2json of its own.");
}

Entries read_entries(Target& target, const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) add_item(list, target.literal(percent_encoded(name)));
  const Result stored =
      target.read(fmt::format("SELECT name, value FROM wal2json.state{}",
                              names.empty() ? "" : fmt::format(" WHERE name IN ({})", list)));
  Entries entries;
  for (int row = 0; row < stored.rows(); ++row) {
    entries[percent_decoded(stored.text(row, "name"))] = percent_decoded(stored.text(row, "value"));
  }
  return entries;
}

std::string sql_to_store(const Target& target, const Entries& changes) {
  std::string removed;
  std::string rows;
  for (const auto& [name, value] : changes) {
    const std::string key = target.literal(percent_encoded(name));
    value.empty()
        ? add_item(removed, key)
        : add_item(rows, fmt::format("({},{})", key, target.literal(percent_encoded(value))));
  }
  std::string sql;
  if (!removed.empty())
    sql = fmt::format("DELETE FROM wal2json.state WHERE name IN ({});", removed);
  if (rows.empty()) return sql;
  return fmt::format(
      "{}INSERT INTO wal2json.state VALUES {} ON CONFLICT (name) DO UPDATE SET value = "
      "excluded.value",
      sql, rows);
}

// The key spells "wal2json".
void lock_out_other_writers(Target& target) try {
  target.read("SET LOCAL lock_timeout = '4s'; SELECT pg_advisory_lock(x'77616c326a736f6e'::int8)");
} catch (const ServerError& error) {
  if (error.sqlstate != kLockTimeout) throw;
  throw Error(
      Error::kTransient, "another wal2json is writing to the target",
      "A database can be the target of one stream. If that one was just killed, try again.");
}

bool has_lost_unlogged_rows(Target& target) {
  if (target.read("SELECT FROM wal2json.canary").rows() > 0) return false;
  target.write("INSERT INTO wal2json.canary DEFAULT VALUES");
  return true;
}

void add_requests(Target& target, const std::set<Oid>& tables) {
  target.commit(fmt::format("INSERT INTO wal2json.requests VALUES ({})", fmt::join(tables, "),(")));
}

std::set<Oid> remove_requests(Target& target) {
  if (target.read("SELECT FROM wal2json.requests LIMIT 1").rows() == 0) return {};
  return oids_in(target.write("DELETE FROM wal2json.requests RETURNING oid"));
}

}  // namespace wal2json::command::postgres
