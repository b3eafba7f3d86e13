#include "command/sources/pgoutput/stream.h"

#include "command/sources/pgoutput/translator.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr std::string_view kUndefinedObject = "42704";
constexpr std::string_view kNotSupported = "0A000";

// A commit's message has its flags, its two positions and its time.
constexpr std::string_view kCommits = R"(
WITH peeked AS (
  SELECT lsn, data, get_byte(data, 0) = ascii('C') AS is_commit,
    NOT bool_or(get_byte(data, 0) = ascii('O')) OVER (PARTITION BY xid::text) AS is_local
  FROM pg_catalog.pg_logical_slot_peek_binary_changes({}, '{}', NULL, {})
  WHERE get_byte(data, 0) IN (ascii('C'), ascii('O'))
), commits AS (
  SELECT (encode(substr(data, 3, 4), 'hex') || '/' || encode(substr(data, 7, 4), 'hex'))::pg_lsn AS lsn,
    lsn AS end_lsn, is_local, timestamptz '2000-01-01 UTC' +
      ('x' || encode(substr(data, 19, 8), 'hex'))::bit(64)::int8 * interval '1 us' AS timestamp
  FROM peeked WHERE is_commit) {})";

SlotReader::PluginPairs options_of_pgoutput(const std::vector<std::string>& publications,
                                            int major) {
  std::string names;
  for (const std::string& name : publications) add_item(names, in_quotes(name));
  SlotReader::PluginPairs options{{"proto_version", "1"}, {"publication_names", names}};
  if (major >= 14) options.emplace_back("messages", "true");
  return options;
}

// The server cannot decode a change at which two publications had different lists of columns, nor
// before 18 one at which a publication did not exist.
std::exception_ptr with_way_past(const std::exception_ptr& failure) try {
  std::rethrow_exception(failure);
} catch (const ServerError& error) {
  if (error.sqlstate != kUndefinedObject && error.sqlstate != kNotSupported) return failure;
  Gap gap(fmt::format("pgoutput cannot decode one of the slot's changes: {}", error.what()),
          "run wal2json drop, then ");
  gap.alternative =
      "If you have only now named that publication, first run with the earlier options and --until "
      "now.";
  return std::make_exception_ptr(gap);
} catch (...) {
  return failure;
}

SlotReader::PluginPairs prepare(const Setup& setup, Connection& replication) {
  replication.query(setup.session_settings());
  std::vector<std::string> names = setup.publications;
  if (Transcoder* transcoder = setup.transcoder.get()) {
    replication.query("SET client_encoding = " + transcoder->encoding());
    for (std::string& name : names) name = transcoder->from_utf8(name);
  }
  return options_of_pgoutput(names, setup.major);
}

class PublishedStream final : public SlotReader {
 public:
  PublishedStream(Context& context, XidWatch& xids, SilenceLimit& patience)
      : SlotReader(context.slot, xids, patience,
                   [&](Connection& connection) { return prepare(context.setup, connection); }),
        context_(context),
        watch_(context.watch),
        translator_(context) {}

  // A look is a batch with no bytes.
  std::vector<Batch> receive(Milliseconds timeout) override {
    std::vector<Batch> received = SlotReader::receive(timeout);
    std::vector<Batch> batches;
    batches.reserve(received.size());
    for (Batch& batch : received) place(std::move(batch), batches);
    try {
      if (watch_.is_due()) watch_.look(!context_.known.is_settled() || is_end_untold());
      if (!is_in_transaction_) add_looks(reached_, batches);
    } catch (const Error&) {
      batches.push_back({.kind = Batch::Kind::kFailure, .failure = std::current_exception()});
    }
    return batches;
  }

  std::optional<Change> begin_of(const Batch& batch) const override {
    const std::optional<Begin> begin = parse_begin(batch.bytes);
    if (!begin) return std::nullopt;
    return Change{.kind = Change::Kind::kBegin, .line = begin_ = begin_line(*begin)};
  }

  void read(const Batch& batch, const TakeChange& take) override {
    if (batch.memory != nullptr) return translator_.take(batch.bytes, batch.position, take);
    const CatalogWatch::Look look = watch_.take();
    const bool is_last = is_end_untold() && look.position >= last_look_;
    const auto news = context_.known.adopt(look.reading, is_last ? doubts() : std::nullopt);
    if (!news) return;
    has_told_all_ |= is_last;
    translator_.tell(*news, take);
    context_.known.store();
    context_.policy.forget_tables([&](Oid table) {
      return look.reading.catalog->find(table) == nullptr &&
             watch_.latest().find(table) == nullptr && !watch_.has_waiting_looks();
    });
  }

  void expect_end(Lsn position) override {
    if (read_moment(watch_.sql()).position >= position) take_last_look();
  }

  // Where the last look has no news, the stream need not go on to it. It does not count while a
  // table is about to join the publication.
  bool has_told_all() override {
    if (!last_look_) take_last_look();
    if (is_end_untold() && !std::exchange(has_previewed_, true)) {
      has_told_all_ = context_.known.preview(watch_.latest(), doubts()).empty();
    }
    return has_told_all_;
  }

 private:
  bool is_end_untold() const { return last_look_ && !has_told_all_; }
  KnownTables::Doubts doubts() const { return watch_.refused_tables(); }

  void take_last_look() {
    if (watch_.has_passing_refusal()) return;
    const std::optional<Lsn> position = watch_.look(true);
    if (!watch_.has_passing_refusal()) last_look_ = position;
  }

  void place(Batch batch, std::vector<Batch>& batches) {
    if (batch.kind == Batch::Kind::kFailure) {
      batch.failure = with_way_past(batch.failure);
    } else if (!batch.has_changes()) {
      if (!is_in_transaction_) add_looks(batch.position, batches);
    } else if (is_commit(batch.bytes)) {
      batch.kind = Batch::Kind::kCommitted;
      is_in_transaction_ = false;
      reached_ = batch.position;
    } else if (is_outside_transactions(batch.bytes)) {
      batch.kind = Batch::Kind::kStandalone;
    } else if (const std::optional<Begin> begin = parse_begin(batch.bytes)) {
      add_looks(begin->commit_lsn, batches);
      is_in_transaction_ = true;
    }
    batches.push_back(std::move(batch));
  }

  // All that was committed before that position has come.
  void add_looks(Lsn position, std::vector<Batch>& batches) {
    reached_ = std::max(reached_, position);
    while (const std::optional<Lsn> look = watch_.next_before(position)) {
      batches.push_back({Batch::Kind::kStandalone, *look});
      batches.push_back({Batch::Kind::kHeartbeat, *look});
    }
  }

  Context& context_;
  CatalogWatch& watch_;
  Translator translator_;
  bool is_in_transaction_ = false;
  Lsn reached_ = context_.slot.checkpoint.position;
  mutable std::string begin_;

  std::optional<Lsn> last_look_;  // the first that was taken after the position at which to end
  bool has_previewed_ = false;
  bool has_told_all_ = false;
};

}  // namespace

std::unique_ptr<ChangeStream> follow_publications(Context& context, XidWatch& xids,
                                                  SilenceLimit& patience) {
  return std::make_unique<PublishedStream>(context, xids, patience);
}

Result peek_published_commits(Connection& sql, const std::string& slot,
                              const std::vector<std::string>& publications, Lsn end,
                              std::string_view query) {
  std::string options;
  for (const auto& [name, value] : options_of_pgoutput(publications, sql.major())) {
    add_item(options, fmt::format("{}, {}", sql.literal(name), sql.literal(value)));
  }
  return sql.query(fmt::format(kCommits, sql.literal(slot), lsn_text(end), options, query));
}

}  // namespace wal2json::command::pgoutput
