#include "command/sources/wal2json/slot_stream.h"

#include "command/pg/replication.h"
#include "command/sources/wal2json/classic.h"
#include "command/sources/wal2json/continuity.h"
#include "command/sources/wal2json/currency.h"

namespace wal2json::command {
namespace {

constexpr int kMostPatience = 1024;

PluginOptions options_for_stream(const SessionContext& session) {
  const Checkpoint& checkpoint = session.checkpoint;
  PluginOptions options = session.pinned(checkpoint.stream.options.value(), checkpoint.position);
  if (options.format_version() == 1) options = options.with("include-lsn", "on");
  if (session.settings.takes_snapshots) options = options.with("mark-rows", "on");
  std::string tokens;
  for (const auto& [text, token] : checkpoint.tokens) add_item(tokens, text);
  if (!tokens.empty()) options.pairs.emplace_back("after-snapshot", tokens);
  return options;
}

Replication start_replication(SessionContext& session, int patience,
                              std::atomic<Lsn>& received) try {
  Connection connection = session.take_replication();
  session.pin_reports.listen_to(connection, &received);
  const Replication::Request request{session.settings.slot, session.checkpoint.position,
                                     prepare_to_stream(connection, options_for_stream(session)),
                                     patience};
  return {std::move(connection), session.sql, request, received};
} catch (const ServerError& error) {
  rethrow_blaming_options(error);
}

class SlotStream final : public ChangeStream {
 public:
  SlotStream(SessionContext& session, XidWatch& xids, SilenceLimit& patience)
      : session_(session),
        xids_(xids),
        patience_(patience),
        received_(session.checkpoint.position),
        replication_(start_replication(session, patience.factor, received_)) {}

  ~SlotStream() override {
    if (!replication_.has_timed_out()) return;
    patience_ = {session_.checkpoint.position, std::min(2 * patience_.factor, kMostPatience)};
  }

  SlotStream(const SlotStream&) = delete;
  SlotStream& operator=(const SlotStream&) = delete;

  std::vector<Batch> receive(Milliseconds timeout) override {
    xids_.ask_if_due();
    xids_.settle();
    std::vector<Batch> batches = replication_.receive(timeout);
    ServerTime& seen_at = session_.checkpoint.history.seen_at;
    for (Batch& batch : batches) {
      if (batch.has_changes()) batch.kind = kind_of_batch(batch.bytes);
      if (is_format_1_ && batch.has_changes()) take_end_of_document(batch, shows_lsn_);
      seen_at = std::max(seen_at, batch.sent_at);
    }
    if (currency_.has_changed()) {
      const Error error(Error::kTransient, "the database's lc_monetary has changed");
      batches.push_back({.kind = Batch::Kind::kFailure, .failure = std::make_exception_ptr(error)});
    }
    return batches;
  }

  void wake() override { replication_.wake_receiver(); }

  std::optional<Change> begin_of(const Batch& batch) const override {
    return begin_in(batch.bytes);
  }

  void read(const Batch& batch, const TakeChange& take) override {
    session_.parser.read(batch.bytes, Change::From::kStream, take);
  }

  void acknowledge(Lsn position) override { replication_.acknowledge(position); }

 private:
  SessionContext& session_;
  XidWatch& xids_;
  SilenceLimit& patience_;
  CurrencyWatch currency_{session_};
  const bool is_format_1_ = session_.settings.options.format_version() == 1;
  const bool shows_lsn_ = session_.options().parsed().include_lsn;
  std::atomic<Lsn> received_;
  Replication replication_;
};

}  // namespace

std::unique_ptr<ChangeStream> follow_slot(SessionContext& session, XidWatch& xids,
                                          SilenceLimit& patience) {
  if (patience.position != session.checkpoint.position) patience.factor = 1;
  auto stream = std::make_unique<SlotStream>(session, xids, patience);
  check_slot_position(session.settings, session.sql, session.checkpoint);
  end_reservation(session.sql);
  return stream;
}

}  // namespace wal2json::command
