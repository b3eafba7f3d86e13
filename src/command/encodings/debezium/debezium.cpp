// Which events each change leads to.

#include "command/encodings/debezium/debezium.h"

#include <utility>

#include "command/base/process.h"
#include "command/encodings/debezium/events.h"

namespace wal2json::command::debezium {
namespace {

Error cannot_replace_rows(Error::Kind kind, const Table& table, std::string_view why,
                          const Sink& sink) {
  return {
      kind,
      fmt::format(
          "table {} {}, and only a truncate can make Debezium's consumers discard its earlier rows",
          table.label(), why),
      fmt::format("Add --truncates, or leave the table out with -o filter-tables, or start over: "
                  "{}, drop the slot, and use --create --snapshot.",
                  sink.how_to_empty())};
}

class Debezium final : public Encoding {
 public:
  Debezium(Sink& sink, Context& context, Style style)
      : sink_(sink), context_(context), topics_(context), events_(sink, context, topics_, style) {}

  Destination::Written encode(const Change& change) override {
    if (change.from == Change::From::kCopy) {
      encode_copied(change);
    } else if (change.from != Change::From::kLate) {
      encode_streamed(change);
    } else if (change.is_row()) {
      const auto source = SourceInfo::of_transaction(context_, {.line = change.begin}, {});
      events_.write_row(change, {source, change.lsn()}, false);
    }
    return Destination::Written::kAll;
  }

  std::optional<Error> refusal_of_copy(const Table& table) override {
    if (context_.sends_truncates || !topics_.of(table).has_rows) return std::nullopt;
    return cannot_replace_rows(Error::kTable, table, "has to be copied again", sink_);
  }

  void flush() override {
    release_row();
    is_first_row_ = false;
  }

  std::string topic_of(Table& table) override { return topics_.of(table).name; }
  void forget_rows(const Table& table) override { topics_.set_has_rows(table, false); }

 private:
  void encode_streamed(const Change& change) {
    if (change.kind != Change::Kind::kInsert && change.kind != Change::Kind::kSchema)
      rewritten_ = nullptr;
    if (is_superseded(change)) return;
    switch (change.kind) {
      case Change::Kind::kInsert:
      case Change::Kind::kUpdate:
      case Change::Kind::kDelete: return encode_change(change);
      case Change::Kind::kBegin: return begin(change);
      case Change::Kind::kCommit: return commit(change);
      case Change::Kind::kTruncate: return encode_truncate(change);
      case Change::Kind::kMessage: return encode_message(change);
      case Change::Kind::kGone: return encode_gone(change);
      default: return;
    }
  }

  // A copy in a state of version 1 is ahead of the stream, which may still tell of an earlier table
  // with the same name. Those changes must not touch the copy's rows. Only a row can be of the
  // copied table itself, since the copy has waited for the lock of whatever discards rows.
  bool is_superseded(const Change& change) {
    const bool discards =
        change.kind == Change::Kind::kTruncate || change.kind == Change::Kind::kGone;
    if (begin_.empty() || !(discards || change.is_row())) return false;
    const Topic& topic = topics_.of(*change.table);
    return commit_lsn_ < topic.copied_at &&
           (discards || change.table->schema.oid != topic.copied_table);
  }

  void begin(const Change& change) {
    begin_ = change.line;
    commit_lsn_ = change.lsn().value_or(0);
    transaction_.reset();
  }

  // A copy that finds its table renamed tells of the old name outside any transaction.
  Place place_of(const Change& change) {
    if (begin_.empty()) transaction_ = SourceInfo::of_now(context_, previous_commit_);
    if (!transaction_)
      transaction_ = SourceInfo::of_transaction(context_, {.line = begin_}, previous_commit_);
    return {*transaction_, change.lsn()};
  }

  // Debezium never hears of a transaction that has no events.
  void commit(const Change& change) {
    if (transaction_) previous_commit_ = change.end_lsn();
    begin_.clear();
  }

  void encode_change(const Change& change) {
    Place place = place_of(change);
    const bool is_read = change.table == rewritten_;
    if (is_read && !context_.sends_truncates) {
      throw cannot_replace_rows(Error::kPermanent, *change.table, "was rewritten", sink_);
    }
    if (is_read) place.snapshot = R"("true")";
    events_.write_row(change, place, is_read);
  }

  // The rewrite of a table that is empty, and always was, need not stop the stream.
  void encode_truncate(const Change& change) {
    Table& table = *change.table;
    const bool is_rewrite = !change.reason().empty();
    if (is_rewrite) rewritten_ = &table;
    // A partition that is truncated without its root leaves the root stale.
    if (change.is_of_partition()) return;
    if (is_rewrite && !context_.sends_truncates && topics_.of(table).has_rows) {
      throw cannot_replace_rows(Error::kPermanent, table, "was rewritten", sink_);
    }
    discard_rows(table, change, "was truncated");
  }

  // If the name now belongs to another table, so do the topic's latest rows.
  void encode_gone(const Change& change) {
    Table& table = *change.table;
    if (table.schema.oid != 0 && table.schema.oid != change.oid) return;
    discard_rows(table, change, "is gone");
    if (topics_.of(table).has_rows) return;
    table.prepared.reset();
    topics_.forget(table);
  }

  void discard_rows(Table& table, const Change& change, std::string_view why) {
    if (context_.sends_truncates) return events_.write_truncate(table, place_of(change));
    if (!topics_.of(table).has_rows || !warned_.insert(table.json_name).second) return;
    warn(fmt::format("table {} {}, but consumers keep its rows", table.label(), why),
         "With --truncates they are told to discard them.");
  }

  void encode_message(const Change& change) {
    if (change.is_transactional()) {
      return events_.write_message(change, place_of(change));
    }
    previous_commit_ = change.lsn();
    events_.write_message(change,
                          {SourceInfo::of_now(context_, previous_commit_), previous_commit_});
  }

  // Each row waits for the next change, which tells whether it is the last.
  void encode_copied(const Change& change) {
    if (change.table == nullptr) return;
    if (change.kind == Change::Kind::kCopyStart) return start_copy(change);
    if (change.kind == Change::Kind::kCopyStop) return release_row(R"("last_in_data_collection")");
    if (change.kind == Change::Kind::kSchema) return start_piece(change);
    if (change.kind != Change::Kind::kInsert) return;
    release_row();
    waiting_row_ = change.line;
    waiting_table_ = change.table;
  }

  // Standard output cannot know what its consumer holds from an earlier start. A partition that is
  // copied alone has no rows to replace.
  void start_copy(const Change& start) {
    is_first_row_ = true;
    if (start.leaf != start.oid) return;
    if (const auto refusal = refusal_of_copy(*start.table)) throw Error(*refusal);
    owes_truncate_ = context_.sends_truncates &&
                     (topics_.of(*start.table).has_rows || !sink_.traits.outlives_process);
  }

  // The truncate has waited for the table's description.
  void start_piece(const Change& schema) {
    piece_ = SourceInfo::of_now(context_, {});
    piece_lsn_ = Change{.line = schema.begin}.lsn();
    if (std::exchange(owes_truncate_, false)) {
      events_.write_truncate(*schema.table, {piece_, piece_lsn_, R"("true")"});
    }
  }

  void release_row(std::string_view snapshot = {}) {
    if (waiting_table_ == nullptr) return;
    const bool is_first = std::exchange(is_first_row_, false);
    if (snapshot.empty()) snapshot = is_first ? R"("first_in_data_collection")" : R"("true")";
    const Change row{.kind = Change::Kind::kInsert,
                     .line = waiting_row_,
                     .table = std::exchange(waiting_table_, nullptr)};
    events_.write_row(row, {piece_, piece_lsn_, snapshot}, true);
  }

  Sink& sink_;
  const Context& context_;
  Topics topics_;
  Events events_;

  std::string begin_;  // empty between transactions
  Lsn commit_lsn_ = 0;
  std::optional<SourceInfo> transaction_;  // from its first event on
  std::optional<Lsn> previous_commit_;
  const Table* rewritten_ = nullptr;  // whose rows are following
  std::set<std::string> warned_;

  SourceInfo piece_ = SourceInfo::of_now(context_, {});
  std::optional<Lsn> piece_lsn_;
  bool owes_truncate_ = false;
  bool is_first_row_ = false;
  std::string waiting_row_;
  Table* waiting_table_ = nullptr;
};

}  // namespace

std::unique_ptr<Encoding> make_encoding_with_schemas(Sink& sink, Context& context) {
  return std::make_unique<Debezium>(sink, context, Style::kWithSchemas);
}

std::unique_ptr<Encoding> make_plain_encoding(Sink& sink, Context& context) {
  return std::make_unique<Debezium>(sink, context, Style::kPlain);
}

}  // namespace wal2json::command::debezium
