#pragma once

// Lets the server's own look-ups run while a transaction in progress is decoded.
//
// Fault: each catalog scan then checks that the transaction has not aborted, since VACUUM may
// remove its catalog rows afterwards. That check makes a scan inside another an error, yet the
// server's look-ups nest them: for an array operator, or a definition that is stored out of line.
// The error would come again on every attempt until the transaction ends.
// Majors: 14 and later.
// Test: test_the_servers_look_ups_may_nest_catalog_scans.
//
// Invariant: nothing that was read from an aborted transaction's catalog is used.

#include "plugin/server/server.h"

#include "plugin/server/versions.h"

extern "C" {
#include "storage/procarray.h"
}

namespace wal2json {

// For work that reads nothing which the transaction could have changed.
template <typename Work>
void without_abort_checks(Work work) {
#if WAL2JSON_HAS_STREAMING
  const TransactionId xid = std::exchange(CheckXidAlive, InvalidTransactionId);
  work();
  CheckXidAlive = xid;
#else
  work();
#endif
}

// Does as a catalog scan does. The server catches the error, and goes on without that transaction.
inline void fail_if_aborted() {
#if WAL2JSON_HAS_STREAMING
  if (TransactionIdIsValid(CheckXidAlive) && !TransactionIdIsInProgress(CheckXidAlive) &&
      !TransactionIdDidCommit(CheckXidAlive)) {
    ereport(ERROR, errcode(ERRCODE_TRANSACTION_ROLLBACK), errmsg("transaction has aborted"));
  }
#endif
}

// For work whose result is unused until it returns: one check before it and one after are enough.
template <typename Work>
void between_abort_checks(Work work) {
  fail_if_aborted();
  without_abort_checks(work);
  fail_if_aborted();
}

}  // namespace wal2json
