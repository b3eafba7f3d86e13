#include "command/sources/wal2json/session_context.h"

#include "command/pg/catalog.h"
#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

constexpr size_t kFewPins = 32;

// The stream never tells of a withheld table, so only the catalog shows that one was dropped. Gives
// the number of the other pins.
size_t end_pins_of_dropped_tables(Connection& sql, Pins& pins) {
  std::set<Oid> dropped;
  for (const auto& [entry, pin] : pins) dropped.insert(pin.table);
  for (const Oid table : locked_tables(sql)) dropped.erase(table);
  for (const auto& [table, found] : look_up_tables(sql, dropped, 3)) dropped.erase(table);
  if (dropped.empty()) return pins.size();

  const Lsn now = flushed_moment(sql).position;
  size_t kept = 0;
  for (auto& [entry, pin] : pins) {
    if (dropped.contains(pin.table)) pin.until = pin.until.value_or(now);
    kept += !pin.until;
  }
  return kept;
}

}  // namespace

// After a new hashing key, the next session outdates what it changes.
void SessionContext::store_pins() {
  for (const auto& [entry, pin] : pin_reports.take()) {
    Pin& stored_pin = checkpoint.pins.try_emplace(entry, pin).first->second;
    stored_pin.from = std::min(stored_pin.from, pin.from);
    const bool has_other_key = stored_pin.hash_key != pin.hash_key && !stored_pin.until;
    if (has_other_key && settings.takes_snapshots) {
      throw Error(Error::kTransient, "the hashing key has changed");
    }
  }
}

// The catalog is searched only when the pins have doubled, so its cost is in proportion to theirs.
void SessionContext::prune_pins() {
  std::erase_if(checkpoint.pins, [&](const auto& pin) {
    return pin.second.until && *pin.second.until < checkpoint.position;
  });
  const size_t lasting =
      std::ranges::count_if(checkpoint.pins, [](const auto& pin) { return !pin.second.until; });
  if (lasting > 2 * pins_kept + kFewPins)
    pins_kept = end_pins_of_dropped_tables(sql, checkpoint.pins);
}

}  // namespace wal2json::command
