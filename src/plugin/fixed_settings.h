#pragma once

#include "plugin/server.h"

namespace wal2json {

// Puts format 3's settings in force before the server's own code prints something.
//
// They are set as by SET LOCAL. The server replays each transaction, or streamed block, inside a
// transaction that it then aborts, so the reader's settings come back even after an error.
class FixedSettings {
 public:
  explicit FixedSettings(bool wanted) : wanted_(wanted) {}

  void start_transaction() { applied_at_.reset(); }

  void enforce() {
    if (wanted_ && applied_at_ != PgReloadTime) apply();
  }

 private:
  void apply();

  bool wanted_;
  std::optional<TimestampTz> applied_at_;  // a reload can change those that needed no setting
};

}  // namespace wal2json
