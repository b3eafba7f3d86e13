#pragma once

// The server stores money as a count of the smallest unit, so a change of lc_monetary can move the
// decimal point of every amount.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// Brings the checkpoint's currency up to date, and outdates the tables whose amounts that changes.
void adopt_currency(SessionContext& session, TableNews& news);

}  // namespace wal2json::command
