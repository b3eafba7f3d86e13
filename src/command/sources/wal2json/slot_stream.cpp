#include "command/sources/wal2json/slot_stream.h"

#include "command/sources/common/classic.h"

namespace wal2json::command {
namespace {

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

class SlotStream final : public SlotReader {
 public:
  SlotStream(SessionContext& session, XidWatch& xids, SilenceLimit& patience)
      : SlotReader(session, xids, patience,
                   [&](Connection& connection) {
                     session.pin_reports.listen_to(connection);
                     return prepare_to_stream(connection, options_for_stream(session));
                   }),
        parser_(session.parser),
        is_format_1_(session.settings.options.format_version() == 1),
        shows_lsn_(session.options().parsed().include_lsn) {}

  std::vector<Batch> receive(Milliseconds timeout) override {
    std::vector<Batch> batches = SlotReader::receive(timeout);
    for (Batch& batch : batches) {
      if (batch.has_changes()) batch.kind = kind_of_batch(batch.bytes);
      if (is_format_1_ && batch.has_changes()) take_end_of_document(batch, shows_lsn_);
    }
    return batches;
  }

  std::optional<Change> begin_of(const Batch& batch) const override {
    return begin_in(batch.bytes);
  }

  void read(const Batch& batch, const TakeChange& take) override {
    parser_.read(batch.bytes, Change::From::kStream, take);
  }

 private:
  Parser& parser_;
  const bool is_format_1_;
  const bool shows_lsn_;
};

}  // namespace

std::unique_ptr<ChangeStream> follow_slot(SessionContext& session, XidWatch& xids,
                                          SilenceLimit& patience) try {
  return std::make_unique<SlotStream>(session, xids, patience);
} catch (const ServerError& error) {
  rethrow_blaming_options(error);
}

}  // namespace wal2json::command
