// Which events each record leads to.

#include "reader/encodings/debezium/debezium.h"

#include <utility>

#include "reader/base/process.h"
#include "reader/encodings/debezium/events.h"

namespace wal2json::reader::debezium {
namespace {

// A record has it before any row, and no string can hold these quotes.
std::optional<Lsn> lsn_in(const Record& record) {
  constexpr std::string_view kLabel = R"(,"lsn":")";
  const size_t label = record.text.find(kLabel);
  if (label == std::string_view::npos) return std::nullopt;
  const std::string_view rest = record.text.substr(label + kLabel.size());
  return parse_lsn(rest.substr(0, rest.find('"')));
}

Fault cannot_replace_rows(const Table& table, std::string_view why,
                          const Destination& destination) {
  return {Fault::kLasting,
          concat("table ", table.label(), " ", why,
                 ", and only a truncate can make Debezium's consumers discard its earlier rows"),
          concat("Add --truncates, or leave the table out with -o filter-tables, or start over: ",
                 destination.how_to_empty(), ", drop the slot, and use --create --snapshot.")};
}

class Debezium final : public Encoding {
 public:
  Debezium(Destination& destination, Context& context, Style style)
      : destination_(destination),
        context_(context),
        topics_(context),
        events_(destination, context, topics_, style) {}

  void encode(const Record& record) override {
    if (record.is_copied) return encode_copied(record);
    if (record.action != Action::kInsert && record.action != Action::kRelation)
      rewritten_ = nullptr;
    if (is_superseded(record)) return;
    switch (record.action) {
      case Action::kInsert:
      case Action::kUpdate:
      case Action::kDelete: return encode_change(record);
      case Action::kBegin: return begin(record);
      case Action::kCommit: return commit(record);
      case Action::kTruncate: return encode_truncate(record);
      case Action::kMessage: return encode_message(record);
      case Action::kGone: return encode_gone(record);
      default: return;
    }
  }

  std::string topic_of(Table& table) override { return topics_.of(table).name; }
  void forget_rows(const Table& table) override { topics_.set_has_rows(table, false); }

 private:
  // Each row waits for the next record, which tells whether it is the last.
  struct Copy {
    Source source;
    std::optional<Lsn> lsn;
    bool owes_truncate = false;
    bool has_sent_rows = false;
    std::string waiting_row;
  };

  // A copy is ahead of the stream, which may still tell of an earlier table with the same name.
  // Those records must not touch the copy's rows. Only a row can be of the copied table itself,
  // since the copy has waited for the lock of whatever discards rows.
  bool is_superseded(const Record& record) {
    const bool discards = record.action == Action::kTruncate || record.action == Action::kGone;
    if (begin_.empty() || !(discards || record.is_row())) return false;
    const Topic& topic = topics_.of(*record.table);
    return commit_lsn_ < topic.copied_at && (discards || record.table->oid != topic.copied_table);
  }

  void begin(const Record& record) {
    begin_ = record.text;
    commit_lsn_ = json::to_lsn(json::find(record.text, "lsn"));
    transaction_.reset();
  }

  // A copy that finds its table renamed tells of the old name outside any transaction.
  Place place_of(const Record& record) {
    if (begin_.empty()) transaction_ = Source::of_now(context_, previous_commit_);
    if (!transaction_) transaction_ = Source::of_transaction(context_, begin_, previous_commit_);
    return {*transaction_, lsn_in(record)};
  }

  // Debezium never hears of a transaction that has no events.
  void commit(const Record& record) {
    if (transaction_) previous_commit_ = json::to_lsn(json::find(record.text, "nextlsn"));
    begin_.clear();
  }

  void encode_change(const Record& record) {
    Place place = place_of(record);
    const bool is_read = record.table == rewritten_;
    if (is_read && !context_.sends_truncates) {
      throw cannot_replace_rows(*record.table, "was rewritten", destination_);
    }
    if (is_read) place.snapshot = R"("true")";
    events_.write_row(record, place, is_read);
  }

  // The rewrite of a table that is empty, and always was, need not stop the stream.
  void encode_truncate(const Record& record) {
    Table& table = *record.table;
    const bool is_rewrite = !json::find(record.text, "reason").empty();
    if (is_rewrite) rewritten_ = &table;
    // A partition that is truncated without its root leaves the root stale.
    if (!json::find(json::find(record.text, "tables").substr(1), "root").empty()) return;
    if (is_rewrite && !context_.sends_truncates && topics_.of(table).has_rows) {
      throw cannot_replace_rows(table, "was rewritten", destination_);
    }
    discard_rows(table, record, "was truncated");
  }

  // If the name now belongs to another table, so do the topic's latest rows.
  void encode_gone(const Record& record) {
    Table& table = *record.table;
    if (table.oid != 0 && table.oid != json::to_number(json::find(record.text, "oid"))) return;
    discard_rows(table, record, "is gone");
    if (topics_.of(table).has_rows) return;
    table.prepared.reset();
    topics_.forget(table);
  }

  void discard_rows(Table& table, const Record& record, std::string_view why) {
    if (context_.sends_truncates) return events_.write_truncate(table, place_of(record));
    if (!topics_.of(table).has_rows || !warned_.insert(table.fields).second) return;
    warn(concat("table ", table.label(), " ", why, ", but consumers keep its rows"),
         "With --truncates they are told to discard them.");
  }

  void encode_message(const Record& record) {
    if (json::find(record.text, "transactional") == "true") {
      return events_.write_message(record, place_of(record));
    }
    previous_commit_ = lsn_in(record);
    events_.write_message(record, {Source::of_now(context_, previous_commit_), previous_commit_});
  }

  void encode_copied(const Record& record) {
    if (record.table == nullptr) return;
    Table& table = *record.table;
    if (record.action == Action::kSnapshotStart) return start_copy(table, record);
    const auto found = copies_.find(&table);
    if (found == copies_.end()) return;  // it is a notice about the table's earlier name
    Copy& copy = found->second;
    if (std::exchange(copy.owes_truncate, false)) {
      events_.write_truncate(table, {copy.source, copy.lsn, R"("true")"});
    }
    if (record.action == Action::kInsert) {
      release_row(table, copy, copy.has_sent_rows ? R"("true")" : R"("first_in_data_collection")");
      copy.waiting_row = record.text;
    } else if (record.action == Action::kSnapshotStop) {
      release_row(table, copy, R"("last_in_data_collection")");
      copies_.erase(found);
    }
  }

  // The truncate waits for the table's description. Standard output cannot know what its consumer
  // holds from an earlier start.
  void start_copy(Table& table, const Record& marker) {
    const Lsn lsn = json::to_lsn(json::find(marker.text, "lsn"));
    const bool has_rows = topics_.of(table).has_rows;
    if (has_rows && !context_.sends_truncates) {
      throw cannot_replace_rows(table, "has to be copied again", destination_);
    }
    const bool owes_truncate =
        context_.sends_truncates && (has_rows || !destination_.traits.outlives_process);
    topics_.set_copy(table, json::to_number(json::find(marker.text, "oid")), lsn);
    copies_.insert_or_assign(&table, Copy{Source::of_now(context_, {}), lsn, owes_truncate});
  }

  void release_row(Table& table, Copy& copy, std::string_view snapshot) {
    if (copy.waiting_row.empty()) return;
    events_.write_row({copy.waiting_row, Action::kInsert, &table},
                      {copy.source, copy.lsn, snapshot}, true);
    copy.has_sent_rows = true;
  }

  Destination& destination_;
  const Context& context_;
  Topics topics_;
  Events events_;

  std::string begin_;  // empty between transactions
  Lsn commit_lsn_ = 0;
  std::optional<Source> transaction_;  // from its first event on
  std::optional<Lsn> previous_commit_;
  const Table* rewritten_ = nullptr;  // whose rows are following
  std::map<const Table*, Copy> copies_;
  std::set<std::string> warned_;
};

}  // namespace

std::unique_ptr<Encoding> make_encoding_with_schemas(Destination& destination, Context& context) {
  return std::make_unique<Debezium>(destination, context, Style::kWithSchemas);
}

std::unique_ptr<Encoding> make_plain_encoding(Destination& destination, Context& context) {
  return std::make_unique<Debezium>(destination, context, Style::kPlain);
}

}  // namespace wal2json::reader::debezium
