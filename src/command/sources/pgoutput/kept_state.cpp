#include "command/sources/pgoutput/kept_state.h"

#include "command/base/json.h"
#include "command/pg/slots.h"
#include "command/sources/pgoutput/setup.h"

namespace wal2json::command::pgoutput {

void StateOnServer::read(Checkpoint& checkpoint) {
  const std::optional<Slot> slot = slot_.empty() ? std::nullopt : find_slot(sql_, slot_);
  const Result found = sql_.query(
      "SELECT max(obj_description(oid, 'pg_publication')) AS state FROM pg_catalog.pg_publication"
      " WHERE pubname = " +
      sql_.literal(OwnPublications(slot_).changes));
  const std::string_view state = found.bytes(0, "state");
  if (!slot || !state.starts_with(R"({"position":)")) return;
  json::Members pins(json::find(state, "pins"));
  for (json::Member pin; pins.next(pin);) {
    const std::string entry = json::to_string(fmt::format(R"("{}")", pin.name));
    checkpoint.pins[entry].hash_key = json::to_string(pin.value);
  }
  if (slot->confirmed < json::to_lsn(json::find(state, "position"))) return;
  for (const std::string_view table : json::elements(json::find(state, "tables"))) {
    checkpoint.catalog[json::to_number(json::find(table, "oid"))] = table;
  }
  catalog_ = checkpoint.catalog;
}

void StateOnServer::write(const Checkpoint& checkpoint, bool is_last) try {
  constexpr Milliseconds kBetweenWrites = 1min;
  const bool is_due = (is_last || Clock::now() >= next_write_) && checkpoint.catalog != catalog_;
  if (!is_due && checkpoint.pins == pins_) return;
  catalog_ = checkpoint.catalog;
  next_write_ = Clock::now() + kBetweenWrites;
  std::string pins;
  std::string tables;
  for (const auto& [entry, pin] : checkpoint.pins) {
    add_item(pins, fmt::format("{}:{}", json::quote(entry), json::quote(pin.hash_key)));
  }
  for (const auto& [oid, table] : catalog_) add_item(tables, table);
  const std::string state = fmt::format(R"({{"position":"{}","pins":{{{}}},"tables":[{}]}})",
                                        lsn_text(checkpoint.position), pins, tables);
  sql_.query(fmt::format("SET LOCAL synchronous_commit = local; COMMENT ON PUBLICATION {} IS {}",
                         OwnPublications(slot_).changes, sql_.literal(state)));
  pins_ = checkpoint.pins;
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient) throw;
  next_write_ = Clock::time_point::max();
  if (checkpoint.pins.empty()) return;
  throw Error(Error::kUsage,
              "filter-tables and the lists of columns cannot be honoured with pgoutput here: they "
              "must outlast a rename, and neither standard output nor this role can store that",
              "Leave those tables and columns out of the publication, or write to a directory.");
}

}  // namespace wal2json::command::pgoutput
