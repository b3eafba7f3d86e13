#include "command/engine/verify/verifier.h"

#include <future>

namespace wal2json::command::verify {
namespace {

constexpr int kMostRounds = 10;
constexpr uint64_t kMostKeptRows = 100'000;
constexpr uint64_t kRowsBetweenLooksAtStream = 50'000;

// The two sides cannot be compared as of this moment.
struct Overtaken {};

Verdict not_compared(std::string cause) {
  return {.kind = Verdict::Kind::kNotCompared, .cause = std::move(cause)};
}

Verdict behind() {
  return not_compared("it has changes that the destination lacks, and no stream is running");
}

// Nothing if the destination should have all its rows.
std::optional<Verdict> verdict_without_rows(const TableView& view, Oid table) {
  if (!view.why_skipped.empty()) return Verdict{Verdict::Kind::kSkipped, view.why_skipped};
  const auto tracked = view.checkpoint.tables.find(table);
  // Without --snapshot the rows were brought by someone else, and no table counts as live.
  const bool is_copied = view.checkpoint.stream.knows_all_tables;
  if (tracked == view.checkpoint.tables.end())
    return is_copied ? std::optional(not_compared("it has not been copied yet")) : std::nullopt;
  const TableState& state = tracked->second.state;
  if (state.phase == Phase::kSetAside) return not_compared("it is set aside: " + state.cause);
  if (state.phase == Phase::kLive || !is_copied) return std::nullopt;
  return not_compared(state.phase == Phase::kCopying ? "it is being copied" : "it needs a copy");
}

// As many as leave the rows that are kept of them within bounds.
std::set<size_t> worth_examining(const std::vector<size_t>& buckets, uint64_t rows) {
  const size_t most = std::max<size_t>(1, kMostKeptRows * kBuckets / (rows + 1));
  return {buckets.begin(), buckets.begin() + std::min<ptrdiff_t>(most, std::ssize(buckets))};
}

}  // namespace

// One reading of a table on both sides, side by side.
class Verifier::Round {
 public:
  Round(Verifier& verifier, TableView& view, const std::set<size_t>& examined)
      : verifier_(verifier), view_(view), examined_(examined) {}
  ~Round() { is_given_up_ = true; }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  void run(Oid table) {
    verifier_.source_.scan(table, view_.has_unsent_columns, [&](const Change& change) {
      if (change.kind == Change::Kind::kSchema && !source_) start(*change.table);
      if (change.is_row()) take_row(change);
    });
    if (!source_) throw Overtaken();
    while (reading_.wait_for(kTick) != std::future_status::ready) verifier_.window_.keep_up();
    reading_.get();
  }

  const TableSchema& schema() const { return schema_; }
  const Digests& source() const { return *source_; }
  const Digests& copy() const { return *copy_; }

 private:
  void start(const Table& table) {
    table_ = table;
    schema_ = table.schema;
    schema_.columns.resize(schema_.columns.size() - schema_.unsent);
    Observer& source = verifier_.source_;
    auto changing = verifier_.window_.changes_of(schema_, view_.checkpoint.position, source.now());
    if (!changing || !view_.fits(schema_)) throw Overtaken();
    if (!changing->empty() && !source.is_followed()) throw Overtaken();
    changing_ = std::move(*changing);
    source_ = std::make_unique<Digests>(schema_, changing_, examined_);
    copy_ = std::make_unique<Digests>(schema_, changing_, examined_);
    reading_ = std::async(std::launch::async, [this] {
      view_.scan(table_, [this](TextRow row) {
        if (is_given_up_) throw Stopped();
        copy_->add(row);
      });
    });
  }

  void take_row(const Change& change) {
    change.read_rows(unused_, row_);
    source_->add(texts_.of(row_, table_.schema));
    if (source_->rows() % kRowsBetweenLooksAtStream == 0) verifier_.window_.keep_up();
  }

  Verifier& verifier_;
  TableView& view_;
  const std::set<size_t>& examined_;
  Table table_;
  TableSchema schema_;  // as the stream has it, without the unsent columns
  ChangingRows changing_;
  std::unique_ptr<Digests> source_;
  std::unique_ptr<Digests> copy_;
  Row unused_;
  Row row_;
  RowTexts texts_;
  std::atomic<bool> is_given_up_ = false;
  std::future<void> reading_;
};

// A first round finds the buckets that differ, and a second the rows in those.
Verdict Verifier::verify(Oid table) {
  std::set<size_t> examined;
  for (int round = 0; round < kMostRounds; ++round) {
    try {
      if (std::optional<Verdict> verdict = compare(table, examined)) return std::move(*verdict);
    } catch (const Overtaken&) {
      if (!source_.is_followed()) return behind();
    } catch (const Error& error) {
      if (error.kind != Error::kTable) throw;
      const auto is_it = [&](const SelectedTable& each) { return each.sent_as == table; };
      if (std::ranges::any_of(source_.tables(), is_it)) return not_compared(error.what());
      return {Verdict::Kind::kSkipped, "it has been dropped, or is no longer selected"};
    }
  }
  return not_compared("it was altered, truncated or changed in bulk during each try");
}

std::optional<Verdict> Verifier::compare(Oid table, std::set<size_t>& examined) {
  const std::unique_ptr<TableView> view = view_when_caught_up(table);
  if (std::optional<Verdict> verdict = verdict_without_rows(*view, table)) return verdict;
  if (view->checkpoint.position < window_.earliest(table)) return behind();
  Round round(*this, *view, examined);
  round.run(table);
  Verdict verdict{.kind = Verdict::Kind::kEqual, .rows = round.source().rows()};
  const std::vector<size_t> buckets = round.source().buckets_unlike(round.copy());
  if (buckets.empty()) return verdict;
  if (source_.has_news_for(view->checkpoint, table)) throw Overtaken();
  verdict.differences = round.source().differences_from(round.copy());
  if (verdict.differences.empty()) {
    examined = worth_examining(buckets, std::max(verdict.rows, round.copy().rows()));
    return std::nullopt;
  }
  verdict.kind = Verdict::Kind::kDifferent;
  verdict.has_more = !std::ranges::includes(examined, buckets);
  for (const size_t index : identifying_columns(round.schema())) {
    verdict.key_columns.push_back(round.schema().columns[index].name);
  }
  return verdict;
}

std::unique_ptr<TableView> Verifier::view_when_caught_up(Oid table) {
  const Lsn needed = std::max(start_, window_.earliest(table));
  const auto end_of_patience = Clock::now() + 3s;  // with a table that is altered all the time
  for (auto time_to_explain = Clock::now() + 5s;; pause_for(10ms)) {
    std::unique_ptr<TableView> view = destination_.view(table);
    const bool has_caught_up =
        view->checkpoint.position >= needed &&
        (Clock::now() > end_of_patience || !source_.has_news_for(view->checkpoint, table));
    if (has_caught_up || !source_.is_followed()) return view;
    if (Clock::now() < time_to_explain) continue;
    inform("waiting for the stream to catch up");
    time_to_explain = Clock::time_point::max();
  }
}

}  // namespace wal2json::command::verify
