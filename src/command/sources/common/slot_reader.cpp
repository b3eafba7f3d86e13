#include "command/sources/common/slot_reader.h"

#include "command/sources/common/continuity.h"

namespace wal2json::command {

SlotReader::SlotReader(SlotContext& session, XidWatch& xids, SilenceLimit& patience,
                       const Prepare& prepare)
    : session_(session), xids_(xids), patience_(patience), replication_(start(prepare)) {
  check_slot_position(session.settings, session.sql, session.checkpoint);
  end_reservation(session.sql);
}

SlotReader::~SlotReader() {
  constexpr int kMostPatience = 1024;
  if (!replication_.has_timed_out()) return;
  patience_ = {session_.checkpoint.position, std::min(2 * patience_.factor, kMostPatience)};
}

Replication SlotReader::start(const Prepare& prepare) {
  const Lsn position = session_.checkpoint.position;
  if (patience_.position != position) patience_.factor = 1;
  Connection connection = session_.take_replication();
  const Replication::Request request{session_.settings.slot, position, prepare(connection),
                                     patience_.factor};
  return {std::move(connection), session_.sql, request};
}

std::vector<Batch> SlotReader::receive(Milliseconds timeout) {
  xids_.ask_if_due();
  xids_.settle();
  std::vector<Batch> batches = replication_.receive(timeout);
  ServerTime& seen_at = session_.checkpoint.history.seen_at;
  for (const Batch& batch : batches) seen_at = std::max(seen_at, batch.sent_at);
  if (currency_.has_changed()) {
    const Error error(Error::kTransient, "the database's lc_monetary has changed");
    batches.push_back({.kind = Batch::Kind::kFailure, .failure = std::make_exception_ptr(error)});
  }
  return batches;
}

}  // namespace wal2json::command
