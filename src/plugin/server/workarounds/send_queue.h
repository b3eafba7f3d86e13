#pragma once

// Lets many messages share one system call. The client gets the very same messages.
//
// Fault: the walsender calls send() for each message, which costs more than decoding a small row.
// So a message is put in the connection's buffer instead, with the time stamp that the walsender
// would give it, and leaves with the next one that the walsender writes itself.
// Majors: all.
// Test: test/server/decoding/test_send_queue.py.
//
// Invariant: less than 64 kB waits, and never past the WAL record that is being decoded, since the
// walsender empties that buffer after each record, and before it reports an error.

#include "plugin/server/server.h"

namespace wal2json {

class SendQueue {
 public:
  // Make it in the startup callback.
  SendQueue();

  // Queues the message that has been prepared, or returns false if the server is to write it. The
  // server then also reads replies, watches its timeout, and waits for a slow client.
  bool takes(LogicalDecodingContext* context) { return is_open_ && try_to_queue(context); }

  // Sends as much of what waits as the socket will take.
  void push() {
    if (waiting_bytes_ > 0) push_waiting();
  }

  void push_if_overdue() {
    if (waiting_bytes_ > 0 && GetCurrentTimestamp() >= due_) push_waiting();
  }

  // Call it after the server has written a message, and with it all that waited.
  void note_write() { waiting_bytes_ = 0; }

 private:
  bool try_to_queue(LogicalDecodingContext* context);
  void push_waiting();

  bool is_open_;
  size_t waiting_bytes_ = 0;
  TimestampTz due_ = 0;  // when the oldest message has waited long enough
  TimestampTz paused_until_ = 0;
};

}  // namespace wal2json
