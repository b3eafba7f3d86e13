#pragma once

// Keeps a logical message ahead of the subtransaction that follows it.
//
// Fault: a message has the position of its end, which is also that of the next change. If that one
// is another subtransaction's, the server may replay it first. When it is streaming, and finds that
// subtransaction aborted, it discards the rest of the block, and so the message too.
// Majors: 14 and later.
// Test: test_a_message_just_before_a_rollback_to_a_savepoint_is_kept.
//
// Invariant: such a message waits in the server's queue one byte early, and the consumer is told
// its true position. One that the server wrote to disk in the act of queueing it is out of reach.

#include "plugin/server/server.h"

namespace wal2json {

class MessageOrder {
 public:
  // Call it for each WAL record, before the server queues it.
  void note_record(const LogicalDecodingContext* context) {
    if (TransactionIdIsValid(last_sender_) || is_message(context->reader)) [[unlikely]] {
      separate_from_last_message(context);
    }
  }

  // Every record starts and ends at an aligned position, so this changes no other.
  static XLogRecPtr true_position(XLogRecPtr queued) { return MAXALIGN64(queued); }

 private:
  static bool is_message(XLogReaderState* record) {
    return XLogRecGetRmid(record) == RM_LOGICALMSG_ID;
  }

  void separate_from_last_message(const LogicalDecodingContext* context);

  TransactionId last_sender_ = InvalidTransactionId;  // set if the last record was a message
};

}  // namespace wal2json
