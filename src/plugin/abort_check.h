#pragma once

#include "plugin/server.h"

#include "plugin/versions.h"

// While a transaction in progress is decoded, each catalog scan checks that it has not aborted, for
// VACUUM may then remove its catalog rows. That check makes a scan inside another an error, and the
// server's own look-ups nest them: for an array operator, or a definition that is stored out of
// line. The error would come again on every attempt until the transaction ends.
namespace wal2json {

// For work that reads nothing which the transaction could have changed.
template <typename Work>
void without_abort_checks(Work work) {
  const TransactionId xid = exchange_checked_xid(InvalidTransactionId);
  work();
  exchange_checked_xid(xid);
}

// For work whose result is unused until it returns: one check before it and one after are enough.
template <typename Work>
void between_abort_checks(Work work) {
  fail_if_aborted();
  without_abort_checks(work);
  fail_if_aborted();
}

}  // namespace wal2json
