#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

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

}  // namespace wal2json::command
