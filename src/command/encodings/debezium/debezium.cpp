// Which events each change leads to.

#include "command/encodings/debezium/debezium.h"

#include <utility>

#include "command/base/process.h"
#include "command/encodings/debezium/discards.h"

namespace wal2json::command::debezium {
namespace {

// Whether the rows that were written under the earlier layout would be written alike today.
bool still_fits(const Layout& earlier, const Layout& today, const TableSchema& schema) {
  const auto is_alike_in_old_rows = [&](const Column& column) {
    return earlier.fields.contains(column.position) || !column.has_missing_value;
  };
  return earlier.table == today.table && earlier.key_schema == today.key_schema &&
         std::ranges::includes(today.fields, earlier.fields) &&
         std::ranges::all_of(schema.columns, is_alike_in_old_rows);
}

class Debezium final : public Encoding {
 public:
  Debezium(Sink& sink, Context& context, Style style)
      : sink_(sink),
        context_(context),
        topics_(sink, context),
        events_(sink, context, topics_, style),
        discards_(sink, context, topics_, events_, style) {
    for (auto& [table, topic] : topics_.all()) {
      if (topic.is_outdated) outdated_[table] = std::nullopt;
      check_placeholders(topic);
    }
  }

  Destination::Written encode(const Change& change) override {
    written_ = Destination::Written::kAll;
    if (change.from == Change::From::kCopy) {
      encode_copied(change);
    } else if (change.kind == Change::Kind::kSchema) {
      note_schema(*change.table);
    } else if (change.from != Change::From::kLate) {
      encode_streamed(change);
    } else if (change.is_row()) {
      const auto source = SourceInfo::of_transaction(context_, {.line = change.begin}, {});
      write_row(change, {source, change.lsn()}, false);
    }
    return written_;
  }

  std::optional<Error> refusal_of_copy(const Table& table) override {
    return sends_truncates() ? std::nullopt : discards_.refusal(topics_.of(table));
  }

  bool prepare_copy(const Table& table, bool has_begun) override {
    return sends_truncates() || discards_.prepare_copy(topics_.of(table), has_begun);
  }

  bool has_work() const override { return discards_.has_work(); }
  void work() override { discards_.work(); }

  std::vector<Finding> take_findings() override {
    std::vector<Finding> findings = discards_.take_failures();
    std::ranges::move(std::exchange(refusals_, {}), std::back_inserter(findings));
    for (const auto& [table, refusal] : std::exchange(outdated_, {})) {
      Topic& topic = topics_.all().at(table);
      topic.is_outdated = false;
      topics_.store(topic);
      findings.push_back({table, refusal});
    }
    return findings;
  }

  void flush() override {
    release_row();
    is_first_row_ = false;
  }

  std::string topic_of(Table& table) override { return topics_.of(table).name; }

 private:
  // Files and pipes have one order.
  bool sends_truncates() const { return context_.sends_truncates || !sink_.traits.has_topics; }

  void encode_streamed(const Change& change) {
    if (change.kind != Change::Kind::kInsert) rewritten_ = nullptr;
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
      case Change::Kind::kStale: return note_stale(topics_.of(*change.table));
      default: return;
    }
  }

  // An event cannot say that all rows have gained a value, so they must be sent again, unless a
  // rewrite is about to do that. The first release stored no layout, and sent no such values.
  void note_schema(Table& table) {
    const Events::Prepared& prepared = events_.prepare(table);
    const TableSchema& schema = table.schema;
    Layout layout{.table = schema.oid,
                  .key_schema = sink_.traits.has_topics && !schema.key.empty()
                                    ? digest(prepared.key_opening)
                                    : 0,
                  .has_key = !schema.key.empty()};
    for (size_t index = 0; index < schema.columns.size(); ++index) {
      layout.fields[schema.columns[index].position] = prepared.columns.digest_of_field(index);
    }
    Topic& topic = *prepared.topic;
    discards_.repeat_failure(topic);
    if (topic.layout == layout) return;
    const bool fits = topic.layout
                          ? still_fits(*topic.layout, layout, schema)
                          : !topic.is_of_first_release ||
                                std::ranges::none_of(schema.columns, &Column::has_missing_value);
    if ((topic.has_rows || topic.is_outdated) && !fits) set_outdated(topic, true);
    topic.layout = layout;
    topic.is_of_first_release = false;
    topics_.store(topic);
  }

  void set_outdated(Topic& topic, bool is_outdated) {
    topic.is_stale = topic.is_outdated = is_outdated;
    outdated_.erase(topic.json_name);
    if (!is_outdated) return;
    outdated_[topic.json_name] = std::nullopt;
    topic.has_placeholders = false;
  }

  void note_stale(Topic& topic) {
    topic.is_stale = true;
    topics_.store(topic);
  }

  // Flink takes back each `before`, and cannot undo that if it never had that row. So until a stale
  // table's copy, it is first given the row. Only that copy takes away what it had before.
  void write_row(const Change& change, const Place& place, bool is_read) {
    Topic& topic = *events_.prepare(*change.table).topic;
    const bool doubts_old_row = topic.is_stale && context_.takes_snapshots && !sends_truncates() &&
                                change.kind != Change::Kind::kInsert;
    if (doubts_old_row) discards_.prepare_copy(topic, false);
    discards_.hurry(topic);
    if (doubts_old_row && can_take_old_rows(topic, *change.table))
      events_.write_old_row(change, place);
    const Events::Outcome outcome = events_.write_row(change, place, is_read);
    if (outcome == Events::Outcome::kLacksKey) note_lack_of_key(topic);
    if (outcome != Events::Outcome::kLacksValues) return;
    written_ = Destination::Written::kNothing;
    check_placeholders(topic);
  }

  // A topic may have become compacted after it was given some.
  void check_placeholders(Topic& topic) {
    if (!topic.has_placeholders || !sink_.is_compacted(topic.name)) return;
    set_outdated(topic, true);
    topics_.store(topic);
  }

  // The copy must be able to take them away again. A renamed table's new topic has no rows yet.
  bool can_take_old_rows(Topic& topic, const Table& table) {
    if (topic.discard) return !discards_.refusal(topic);
    return !topic.has_rows && !table.schema.key.empty();
  }

  void note_lack_of_key(Topic& topic) {
    if (topic.is_outdated && outdated_.at(topic.json_name)) return;
    set_outdated(topic, true);
    topics_.store(topic);
    outdated_[topic.json_name] =
        Error(Error::kTable, "it has rows with no key, which a compacted topic refuses",
              fmt::format("Give it a primary key, or give the topic {} cleanup.policy=delete.",
                          in_quotes(sink_.name_of_topic(topic.name))));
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

  // The rows of a rewrite are no changes, and would only be there twice if the earlier ones stay.
  void encode_change(const Change& change) {
    const bool is_read = change.table == rewritten_;
    if (is_read && is_rewrite_refused_) return;
    Place place = place_of(change);
    if (is_read) place.snapshot = R"("true")";
    write_row(change, place, is_read);
  }

  // A partition that is truncated without its root leaves the root stale.
  void encode_truncate(const Change& change) {
    Table& table = *change.table;
    if (!change.reason().empty()) rewritten_ = &table;
    is_rewrite_refused_ = false;
    if (change.is_of_partition()) return;
    if (const std::optional<Error> refusal = refusal_of_copy(table)) {
      is_rewrite_refused_ = true;
      return refusals_.push_back({table.json_name, refusal});
    }
    discard_rows(table, place_of(change), false);
  }

  // If the name now belongs to another table, so do the topic's latest rows. A topic is remembered
  // for a later table of that name.
  void encode_gone(const Change& change) {
    Table& table = *change.table;
    if (table.schema.oid != 0 && table.schema.oid != change.oid) return;
    Topic& topic = topics_.of(table);
    if (!sends_truncates() && topic.has_rows && topic.layout && !topic.layout->has_key) {
      warn(fmt::format("table {} is gone, and the deletes of its rows have no key", table.label()),
           "A consumer that cannot match whole rows keeps them.");
    }
    discard_rows(table, place_of(change), false);
    table.prepared.reset();
    if (!sink_.traits.has_topics) topics_.forget(topic);
  }

  void discard_rows(Table& table, const Place& place, bool awaits_copy) {
    Topic& topic = topics_.of(table);
    set_outdated(topic, false);
    topic.has_placeholders = false;
    if (sends_truncates()) {
      discards_.cancel(topic);
      events_.write_truncate(table, place);
    } else {
      discards_.start(topic, awaits_copy, place.lsn);
    }
    topic.has_rows = false;
    topics_.store(topic);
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
    if (change.kind == Change::Kind::kCopyStop) return stop_copy(change);
    if (change.kind == Change::Kind::kSchema) return start_piece(change);
    if (change.kind != Change::Kind::kInsert) return;
    release_row();
    waiting_row_ = change.line;
    waiting_table_ = change.table;
  }

  // A partition that is copied alone has no rows to replace.
  void start_copy(const Change& start) {
    is_first_row_ = true;
    is_copy_new_ = start.leaf == start.oid;
  }

  // The earlier rows are discarded only once the table's description has come. Standard output
  // cannot know what its consumer holds from an earlier start.
  void start_piece(const Change& schema) {
    Table& table = *schema.table;
    note_schema(table);
    piece_ = SourceInfo::of_now(context_, {});
    piece_lsn_ = Change{.line = schema.begin}.lsn();
    if (!std::exchange(is_copy_new_, false)) return;
    if (const auto refusal = refusal_of_copy(table)) throw Error(*refusal);
    Topic& topic = topics_.of(table);
    const bool is_unknown =
        !sink_.traits.outlives_process && (context_.sends_truncates || !context_.is_slot_new);
    if (topic.has_rows || topic.discard || is_unknown)
      return discard_rows(table, {piece_, piece_lsn_, R"("true")"}, true);
    set_outdated(topic, false);
    topics_.store(topic);
  }

  void stop_copy(const Change& stop) {
    release_row(R"("last_in_data_collection")");
    if (stop.leaf == stop.oid) discards_.end_copy(topics_.of(*stop.table));
  }

  void release_row(std::string_view snapshot = {}) {
    if (waiting_table_ == nullptr) return;
    const bool is_first = std::exchange(is_first_row_, false);
    if (snapshot.empty()) snapshot = is_first ? R"("first_in_data_collection")" : R"("true")";
    const Change row{.kind = Change::Kind::kInsert,
                     .line = waiting_row_,
                     .table = std::exchange(waiting_table_, nullptr)};
    write_row(row, {piece_, piece_lsn_, snapshot}, true);
  }

  Sink& sink_;
  const Context& context_;
  Topics topics_;
  Events events_;
  Discards discards_;
  Destination::Written written_{};  // of the change that is being encoded
  // The tables whose topics are outdated, each with the reason if a copy would not help.
  std::map<std::string, std::optional<Error>> outdated_;
  std::vector<Finding> refusals_;

  std::string begin_;  // empty between transactions
  Lsn commit_lsn_ = 0;
  std::optional<SourceInfo> transaction_;  // from its first event on
  std::optional<Lsn> previous_commit_;
  const Table* rewritten_ = nullptr;  // whose rows are following
  bool is_rewrite_refused_ = false;

  SourceInfo piece_ = SourceInfo::of_now(context_, {});
  std::optional<Lsn> piece_lsn_;
  bool is_copy_new_ = false;  // it is of a whole table, and has had no piece yet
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
