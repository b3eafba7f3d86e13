#include "plugin/server/workarounds/send_queue.h"

#include "wal2json/bytes.h"

// These would call for the headers of other libraries. They shape only a struct that is not used.
#undef ENABLE_GSS
#undef USE_OPENSSL

extern "C" {
#include "libpq/libpq.h"
#include "port/pg_bswap.h"
#include "replication/walsender.h"
}

namespace wal2json {
namespace {

constexpr size_t kMostWaitingBytes = size_t{64} << 10;
constexpr TimestampTz kLongestWait = 5'000;  // microseconds
constexpr TimestampTz kPauseAfterWarning = 1'000'000;

// From "Streaming Replication Protocol" in the server's manual.
constexpr char kCopyData = 'd';
constexpr size_t kSendTimeOffset = 1 + 2 * sizeof(XLogRecPtr);

}  // namespace

// A walsender also runs the SQL functions, but those need a transaction and streaming allows none.
SendQueue::SendQueue() : is_open_(am_walsender && !IsTransactionState()) {}

bool SendQueue::try_to_queue(LogicalDecodingContext* context) {
  const TimestampTz now = GetCurrentTimestamp();
  if (waiting_bytes_ == 0) {
    due_ = now + kLongestWait;
  } else if (!pq_is_send_pending()) {
    // A warning has emptied the buffer. It does so with no timeout, so a stalled client would hold
    // the slot for good if warnings were to do much of the sending.
    paused_until_ = now + kPauseAfterWarning;
  }
  StringInfo message = context->out;
  waiting_bytes_ += static_cast<size_t>(message->len);
  if (waiting_bytes_ >= kMostWaitingBytes || now >= due_ || now < paused_until_) return false;

  store(message->data + kSendTimeOffset, pg_hton64(static_cast<uint64>(now)));
  pq_putmessage_noblock(kCopyData, message->data, message->len);
  context->prepared_write = false;
  CHECK_FOR_INTERRUPTS();
  return true;
}

// If the client has gone, the server logs that and raises an interrupt.
void SendQueue::push_waiting() {
  pq_flush_if_writable();
  CHECK_FOR_INTERRUPTS();
  if (!pq_is_send_pending()) waiting_bytes_ = 0;
}

}  // namespace wal2json
