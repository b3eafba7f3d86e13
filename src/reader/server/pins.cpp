#include "reader/server/pins.h"

#include "reader/base/json.h"
#include "wal2json/filter/pins.h"

namespace wal2json::reader {

void PinReports::listen_to(Connection& connection) {
  connection.listeners()[std::string(kPinSqlstate)] = [this](const std::string& detail) {
    const std::string_view hash_key = json::find(detail, "hash_key");
    const std::lock_guard lock(mutex_);
    pins_[json::to_string(json::find(detail, "entry"))] = {
        static_cast<Oid>(json::to_number(json::find(detail, "table"))),
        hash_key.empty() ? "" : json::to_string(hash_key)};
  };
}

Pins PinReports::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(pins_, {});
}

}  // namespace wal2json::reader
