#include "reader/stream/copies.h"

#include "reader/base/json.h"
#include "reader/records/classic.h"
#include "reader/server/slots.h"
#include "reader/server/snapshots.h"
#include "reader/stream/selection.h"

namespace wal2json::reader {
namespace {

using Status = KnownTable::Status;

// One call of wal2json_snapshot.
struct Task {
  SelectedTable table;
  bool is_whole() const { return table.oid == table.sent_as; }

  std::string token;  // once it has started
  Lsn until = 0;
  Oid found_as = 0;  // what it turned out to be sent as
  uint64_t rows = 0;
};

// A round of copies: those that were missing when it began.
class Round {
 public:
  Round(const Settings& settings, Connection& sql, const Extension& extension, Writer& writer,
        Metrics& metrics)
      : settings_(settings),
        sql_(sql),
        extension_(extension),
        writer_(writer),
        metrics_(metrics),
        options_(writer.state().ledger.source.options->parsed()) {
    for (const SelectedTable& table : extension.tables(sql, plugin_options())) plan(table);
    plan_roots_without_partitions();
  }

  ~Round() { show_progress(""); }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  // Gives false if tables were changed meanwhile in a way that calls for another round.
  bool run() {
    if (!tasks_.empty() && finds_new_pins()) return false;
    if (!tasks_.empty()) copy_all();
    for (auto& [oid, known] : writer_.ledger().tables) {
      if (known.status != Status::kPartlyCopied) continue;
      known.status = Status::kHeld;
      known.copied_partitions.clear();
    }
    writer_.ledger().source.knows_all_tables = true;
    writer_.ledger().source.has_stray_rows = false;
    commit(false);
    return !needs_another_;
  }

 private:
  PluginOptions plugin_options() const {
    return with_pins(*writer_.state().ledger.source.options, writer_.state().ledger);
  }

  // A copy is ahead of the stream, so the slot may have a rename that has not yet been pinned.
  bool finds_new_pins() {
    if (!withholds_by_name(options_)) return false;
    const PluginOptions no_rows = plugin_options()
                                      .with("actions", "")
                                      .with("add-msg-prefixes", kNoPrefix)
                                      .with("include-empty-transaction", "off");
    writer_.store_pins();
    peek_slot(sql_, settings_.slot, flushed_moment(sql_).position, no_rows);
    return writer_.store_pins();
  }

  // Formats 1 and 2 leave a new table to the stream, and so does a stream that does not tell of
  // tables. But such a stream lacks the rows that a table had when it joined a publication.
  bool leaves_new_tables_to_stream() const {
    if (!writer_.state().ledger.source.knows_all_tables) return false;
    if (options_.include_schema_changes) return options_.format_version < 3;
    return !options_.filters.publications;
  }

  // A tree's first copy goes by partition, so that it can be shared out and resumed. A later one
  // must be of the whole, since it also has to discard the rows of partitions that have left.
  void plan(const SelectedTable& table) {
    Ledger& ledger = writer_.ledger();
    const auto [entry, is_new] = ledger.tables.try_emplace(table.sent_as);
    KnownTable& known = entry->second;
    known.gone_at.reset();
    if (is_new)
      known.status = leaves_new_tables_to_stream() ? Status::kHeld : Status::kPartlyCopied;
    if (known.status == Status::kHeld) return;
    // Only format 3's snapshots discard what was there, so the others must be told to.
    const bool may_have_rows =
        ledger.source.has_stray_rows || (is_new && ledger.source.knows_all_tables);
    if (options_.format_version < 3 && may_have_rows) known.mark_stale();
    if (known.copied_partitions.contains(table.oid)) return;

    const bool goes_with_root =
        (known.status == Status::kStale || !settings_.format->is_verbatim) &&
        table.oid != table.sent_as;
    if (!goes_with_root) {
      tasks_.push_back({table});
    } else if (!tasks_.empty() && tasks_.back().table.oid == table.sent_as) {
      tasks_.back().table.estimated_rows += table.estimated_rows;
    } else {
      plan_root(table.sent_as, table.estimated_rows);
    }
  }

  void plan_root(Oid root, uint64_t estimated_rows) {
    const Result name = sql_.query(concat("SELECT ", root, "::oid::regclass AS label"));
    tasks_.push_back({{root, root, name.text(0, "label"), {}, "", estimated_rows}});
  }

  // No list of tables has a root whose last partition has left, yet its rows must be discarded.
  void plan_roots_without_partitions() {
    std::set<Oid> stale;
    for (const auto& [oid, known] : writer_.state().ledger.tables) {
      if (known.status == Status::kStale && !known.gone_at) stale.insert(oid);
    }
    for (const Oid root : without_partitions(sql_, stale)) plan_root(root, 0);
  }

  void copy_all() {
    const PluginOptions options = plugin_options();
    metrics_.snapshot_rows = metrics_.snapshot_estimated_rows = 0;
    metrics_.snapshot_tables_left = tasks_.size();
    for (const Task& task : tasks_) metrics_.snapshot_estimated_rows += task.table.estimated_rows;
    const auto command = [&](const Connection& connection, size_t task) {
      return extension_.snapshot_command(connection, options, tasks_[task].table.oid,
                                         options_.format_version);
    };
    DeadlockWatch deadlocks(sql_);
    Snapshots snapshots(sql_, tasks_.size(), command, settings_.jobs);
    while (metrics_.snapshot_tables_left > 0) {
      for (const Piece& piece : snapshots.receive(kTick)) take(piece);
      writer_.flush();
      if (stop_requested()) leave(std::make_exception_ptr(Stopped()));
      commit_if_due();
      deadlocks.look(snapshots.processes());
      draw_progress();
    }
  }

  // Only format 3 can tell a consumer to discard a copy that was cut short. But a large table
  // does not fit in one of Kafka's transactions.
  bool may_commit() const {
    const bool marks_copies = settings_.format->version >= 3 && settings_.format->is_verbatim;
    return marks_copies || writer_.destination().traits.has_topics || open_copies_ == 0;
  }

  void commit(bool is_last) {
    if (std::exchange(has_new_token_, false)) note_end_of_wal();
    writer_.commit(is_last);
  }

  // By this a later start can tell whether a restore has undone what the copies saw. The copies
  // are worth keeping without it, as when the server has gone or has no WAL sender to spare.
  void note_end_of_wal() try {
    if (!writer_.destination().traits.outlives_process) return;
    writer_.evidence().after_copies = sample_wal(sql_, writer_.state().position);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }

  void commit_if_due() {
    if (may_commit() && writer_.is_commit_due(false)) commit(false);
  }

  [[noreturn]] void leave(const std::exception_ptr& reason) {
    if (may_commit()) commit(true);
    std::rethrow_exception(reason);
  }

  void take(const Piece& piece) {
    Task& task = tasks_[piece.task];
    if (piece.failure) return take_failure(task, piece.failure);
    if (task.token.empty()) start(task, piece.lines.substr(0, piece.lines.find('\n')));
    const uint64_t rows = writer_.write_snapshot(piece.lines);
    task.rows += rows;
    metrics_.snapshot_rows += rows;
    if (piece.is_last) finish(task);
    commit_if_due();
  }

  void start(Task& task, std::string_view marker) {
    ++open_copies_;
    if (options_.format_version < 3) return start_unmarked(task, marker);
    if (json::to_lsn(json::find(marker, "lsn")) < writer_.state().position) {
      throw Fault(Fault::kPassing,
                  "the server is behind the destination, so its snapshot is too old");
    }
    task.token = json::to_string(json::find(marker, "token"));
    task.until = json::to_lsn(json::find(marker, "until"));
    task.found_as = json::to_number(json::find(marker, "oid"));
    // The marker discards what was held, whether or not this copy is ever finished.
    if (task.found_as != task.table.sent_as) redo({task.found_as, task.table.sent_as});
  }

  void start_unmarked(Task& task, std::string_view marker) {
    task.token = token_in_marker(marker);
    task.until = read_moment(sql_).position;
    task.found_as = task.table.sent_as;
    for (const auto& [oid, table] :
         look_up_tables(sql_, {task.found_as}, options_.format_version)) {
      writer_.announce_copy(oid, table, marker);
    }
  }

  void finish(const Task& task) {
    --open_copies_;
    --metrics_.snapshot_tables_left;
    inform(concat("copied ", task.table.label, ": ", task.rows, task.rows == 1 ? " row" : " rows"));
    if (spoiled_.contains(task.table.sent_as)) return;
    Ledger& ledger = writer_.ledger();
    KnownTable& known = ledger.tables[task.table.sent_as];
    if (task.is_whole()) {
      known.status = Status::kHeld;
      // It has seen all that the table's earlier snapshots saw.
      std::erase_if(ledger.tokens,
                    [&](const auto& token) { return token.second.table == task.table.sent_as; });
    } else if (known.status == Status::kStale) {
      return redo({task.table.sent_as});
    } else {
      known.copied_partitions.insert(task.table.oid);
    }
    ledger.tokens[task.token] = {task.table.sent_as, task.until};
    has_new_token_ = true;
  }

  // A table that has been dropped or renamed since it was listed is no fault: the stream will tell.
  void take_failure(const Task& task, const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const Fault& fault) {
      if (fault.kind == Fault::kPassing || !task.token.empty()) leave(failure);
    }
    const auto is_its = [&](const SelectedTable& table) {
      return table.oid == task.table.oid || table.sent_as == task.table.oid;
    };
    if (std::ranges::any_of(extension_.tables(sql_, plugin_options()), is_its)) leave(failure);
    --metrics_.snapshot_tables_left;
    if (task.is_whole()) {
      writer_.ledger().tables[task.table.oid].mark_stale();
    } else {
      redo({task.table.sent_as});
    }
  }

  // A partition has come or gone since the tables were listed, or the tree has been altered.
  void redo(std::initializer_list<Oid> tables) {
    for (const Oid table : tables) writer_.ledger().tables[table].mark_stale();
    spoiled_.insert(tables);
    needs_another_ = true;
  }

  void draw_progress() {
    if (Clock::now() - last_drawn_ < kTick) return;
    last_drawn_ = Clock::now();
    constexpr size_t kWidth = 24;
    const uint64_t rows = metrics_.snapshot_rows;
    const size_t done = tasks_.size() - metrics_.snapshot_tables_left;
    const uint64_t expected = metrics_.snapshot_estimated_rows;
    // A table that was never analyzed has no estimate.
    const size_t percent = expected > rows ? 100 * rows / expected : 100 * done / tasks_.size();
    const size_t filled = kWidth * percent / 100;
    show_progress(concat("[", std::string(filled, '#'), std::string(kWidth - filled, '.'), "] ",
                         percent, "%, ", done, " of ", tasks_.size(), " tables, ", rows, " rows"));
  }

  const Settings& settings_;
  Connection& sql_;
  const Extension& extension_;
  Writer& writer_;
  Metrics& metrics_;
  const Options options_;
  std::vector<Task> tasks_;
  std::set<Oid> spoiled_;
  size_t open_copies_ = 0;
  bool has_new_token_ = false;  // since the last commit
  bool needs_another_ = false;
  Clock::time_point last_drawn_;
};

}  // namespace

void copy_missing_tables(const Settings& settings, Connection& sql, const Extension& extension,
                         Writer& writer, Metrics& metrics) {
  while (!Round(settings, sql, extension, writer, metrics).run()) continue;
}

}  // namespace wal2json::reader
