#include "command/sources/wal2json/pins.h"

#include "command/base/json.h"
#include "wal2json/filter/pins.h"

namespace wal2json::command {

void PinReports::listen_to(Connection& connection) {
  connection.listeners()[std::string(kPinSqlstate)] = [this](const std::string& detail) {
    const std::string_view hash_key = json::find(detail, "hash_key");
    const std::string_view from = json::find(detail, "from");
    const Pin pin{static_cast<Oid>(json::to_number(json::find(detail, "table"))),
                  hash_key.empty() ? "" : json::to_string(hash_key),
                  from.empty() ? kNever : parse_lsn(json::to_string(from)).value_or(0)};
    const std::lock_guard lock(mutex_);
    Pin& known = pins_.try_emplace(json::to_string(json::find(detail, "entry")), pin).first->second;
    known = {pin.table, pin.hash_key, std::min(known.from, pin.from)};
  };
}

Pins PinReports::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(pins_, {});
}

// Formats 1 and 2 also take the option as a sign to leave out the work tables of pg_repack.
PluginOptions with_pins(const PluginOptions& options, const Pins& pins, Lsn start) {
  if (options.format_version() >= 3 && !withholds_by_name(options.parsed())) return options;
  std::string entries;
  for (const auto& [entry, pin] : pins) {
    if (pin.from <= start) add_item(entries, entry);
  }
  return options.with("withheld-names", entries);
}

}  // namespace wal2json::command
