#pragma once

// The server stores money as a count of the smallest unit, so a change of lc_monetary can move the
// decimal point of every amount.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// Brings the checkpoint's currency up to date, and outdates the tables whose amounts that changes.
void adopt_currency(SessionContext& session, TableNews& news);

// A stream keeps the currency that it started with, so it has to start again after a change.
class CurrencyWatch {
 public:
  explicit CurrencyWatch(SessionContext& session) : session_(session) {}

  // It asks the server only every few seconds.
  bool has_changed();

 private:
  SessionContext& session_;
  Clock::time_point next_look_ = Clock::now() + 1s;
};

}  // namespace wal2json::command
