#pragma once

// What the WAL record that is being decoded says. The origin filter is the one callback that the
// server makes for a record as it reads it, so these are asked from there.

#include "plugin/server/server.h"

namespace wal2json {

inline bool is_commit(XLogReaderState* record) {
  if (XLogRecGetRmid(record) != RM_XACT_ID) return false;
  const int kind = XLogRecGetInfo(record) & XLOG_XACT_OPMASK;
  return kind == XLOG_XACT_COMMIT || kind == XLOG_XACT_COMMIT_PREPARED;
}

inline xl_xact_parsed_commit parse_commit(XLogReaderState* record) {
  xl_xact_parsed_commit commit;
  ParseCommitRecord(XLogRecGetInfo(record),
                    reinterpret_cast<xl_xact_commit*>(XLogRecGetData(record)), &commit);
  return commit;
}

// COMMIT PREPARED is written by another transaction than the one that it commits.
inline TransactionId committed_xid(XLogReaderState* record) {
  const TransactionId prepared = parse_commit(record).twophase_xid;
  return TransactionIdIsValid(prepared) ? prepared : XLogRecGetXid(record);
}

}  // namespace wal2json
