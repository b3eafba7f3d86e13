#pragma once

// The server stores money as a count of the smallest unit, so a change of lc_monetary can move the
// decimal point of every amount.

#include "command/sources/common/slot_context.h"

namespace wal2json::command {

// Brings the checkpoint's currency up to date, and outdates the tables whose amounts that changes.
void adopt_currency(SlotContext& session, TableNews& news);

// The decimals that format 3 gives money.
int scale_of_money(Connection& sql);

// A stream keeps the currency that it started with, so it has to start again after a change.
class CurrencyWatch {
 public:
  explicit CurrencyWatch(SlotContext& session) : session_(session) {}

  // It asks the server only every few seconds.
  bool has_changed();

 private:
  SlotContext& session_;
  Clock::time_point next_look_ = Clock::now() + 1s;
};

}  // namespace wal2json::command
