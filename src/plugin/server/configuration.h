#pragma once

// Notices that the server has read its configuration again. A walsender may do so during any write,
// so DateStyle, TimeZone and the search path can differ from one row to the next.

#include "plugin/server/server.h"

namespace wal2json {

class ConfigurationWatch {
 public:
  // True once for each reload.
  bool was_reloaded() {
    if (loaded_at_ == PgReloadTime) [[likely]] {
      return false;
    }
    loaded_at_ = PgReloadTime;
    return true;
  }

 private:
  TimestampTz loaded_at_ = PgReloadTime;
};

}  // namespace wal2json
