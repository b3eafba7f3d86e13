#include "reader/stream/copies.h"

#include "reader/base/json.h"
#include "reader/server/slots.h"
#include "reader/server/snapshots.h"

namespace wal2json::reader {
namespace {

using Status = KnownTable::Status;

// The options that decide how many records a transaction has for a table that is sent.
std::string choice_of_changes(const PluginOptions& options) {
  std::string always = options.text([](std::string_view name) {
    return name == "actions" || name == "publication-names" || name == "partition-root" ||
           name == "include-schema-changes" || name == "missing-identity" ||
           name == "only-changes" || name.ends_with("-msg-prefixes");
  });
  if (!options.is_on("only-changes")) return always;
  return always + options.text([](std::string_view name) { return name.ends_with("-columns"); });
}

std::string server_defaults(Connection& sql) {
  return sql.query("SELECT pg_catalog.current_setting('wal2json.options', true) AS text")
      .text(0, "text");
}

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
      : settings_(settings), sql_(sql), extension_(extension), writer_(writer), metrics_(metrics) {
    for (const SelectedTable& table : extension.tables(sql)) plan(table);
    plan_roots_without_partitions();
  }

  ~Round() { show_progress(""); }
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  // Gives false if tables were changed meanwhile in a way that calls for another round.
  bool run() {
    if (!tasks_.empty()) copy_all();
    for (auto& [oid, known] : writer_.ledger().tables) {
      if (known.status != Status::kPartlyCopied) continue;
      known.status = Status::kHeld;
      known.copied_partitions.clear();
    }
    writer_.ledger().source.knows_all_tables = true;
    writer_.commit();
    return !needs_another_;
  }

 private:
  // A tree's first copy goes by partition, so that it can be shared out and resumed. A later one
  // must be of the whole, since it also has to discard the rows of partitions that have left.
  void plan(const SelectedTable& table) {
    Ledger& ledger = writer_.ledger();
    const auto [entry, is_new] = ledger.tables.try_emplace(table.sent_as);
    KnownTable& known = entry->second;
    if (is_new) {
      // A stream with no schema changes does not tell of a new table, but it has all its rows.
      // Not so if the table has joined a publication, which it may have done with rows.
      const bool is_in_stream = ledger.source.knows_all_tables &&
                                !settings_.options.is_on("include-schema-changes") &&
                                !settings_.options.has("publication-names");
      known.status = is_in_stream ? Status::kHeld : Status::kPartlyCopied;
    } else if (known.status == Status::kHeld || known.copied_partitions.contains(table.oid)) {
      return;
    }
    known.columns = digest_of_columns(table.columns);
    known.rows = digest_of_rows(settings_, table.row_filter);
    if (known.status == Status::kHeld) return;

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
    std::string stale;
    for (const auto& [oid, known] : writer_.state().ledger.tables) {
      if (known.status == Status::kStale) add_item(stale, concat(oid));
    }
    const Result roots = sql_.query(concat(
        "SELECT oid FROM pg_catalog.pg_class WHERE oid = ANY ('{", stale,
        "}') AND relkind = 'p' AND NOT EXISTS (SELECT FROM pg_partition_tree(oid) WHERE isleaf)"));
    for (int row = 0; row < roots.rows(); ++row) plan_root(roots.number(row, "oid"), 0);
  }

  void copy_all() {
    std::vector<std::string> commands;
    metrics_.snapshot_rows = metrics_.snapshot_estimated_rows = 0;
    metrics_.snapshot_tables_left = tasks_.size();
    for (const Task& task : tasks_) {
      commands.push_back(extension_.snapshot_command(task.table.oid, settings_.format->version));
      metrics_.snapshot_estimated_rows += task.table.estimated_rows;
    }
    DeadlockWatch deadlocks(sql_);
    Snapshots snapshots(sql_, std::move(commands), settings_.jobs);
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

  void commit_if_due() {
    if (may_commit() && writer_.is_commit_due(false)) writer_.commit();
  }

  [[noreturn]] void leave(const std::exception_ptr& reason) {
    if (may_commit()) writer_.commit(true);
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
    if (settings_.format->version < 3) {
      const auto changes = json::elements(json::find(marker, "change"));
      task.token = json::to_string(json::find(changes.empty() ? marker : changes[0], "content"));
      task.until = position_of_now(sql_);
      task.found_as = task.table.sent_as;
      return;
    }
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
    if (std::ranges::any_of(extension_.tables(sql_), is_its)) leave(failure);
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
  std::vector<Task> tasks_;
  std::set<Oid> spoiled_;
  size_t open_copies_ = 0;
  bool needs_another_ = false;
  Clock::time_point last_drawn_;
};

}  // namespace

uint64_t digest_of_options(const Settings& settings, Connection& sql) {
  return digest(settings.options.text([](std::string_view) { return true; }) +
                server_defaults(sql));
}

void adopt_options(const Settings& settings, Connection& sql,
                   const std::optional<Extension>& extension, Writer& writer) {
  const uint64_t options = digest_of_options(settings, sql);
  const uint64_t choice = digest(choice_of_changes(settings.options) + server_defaults(sql));

  Ledger& ledger = writer.ledger();
  if (!writer.state().partly_held.empty() && ledger.source.choice_of_changes != choice) {
    throw Fault(Fault::kLasting,
                "the destination holds part of a transaction that was read with other options",
                "Start it once more with the earlier options and wal2json.options. Until then only "
                "max-value-size and the lists of tables and columns can change.");
  }
  ledger.source.choice_of_changes = choice;
  if (std::exchange(ledger.source.options, options) == options) return;

  ledger.source.knows_all_tables = false;
  std::set<Oid> unchanged;
  if (extension && !ledger.tables.empty()) {
    for (const SelectedTable& table : extension->tables(sql)) {
      const auto known = ledger.tables.find(table.sent_as);
      if (known != ledger.tables.end() &&
          known->second.columns == digest_of_columns(table.columns) &&
          known->second.rows == digest_of_rows(settings, table.row_filter)) {
        unchanged.insert(table.sent_as);
      }
    }
  }
  for (auto& [oid, known] : ledger.tables) {
    if (!unchanged.contains(oid)) known.mark_stale();
  }
}

void copy_missing_tables(const Settings& settings, Connection& sql, const Extension& extension,
                         Writer& writer, Metrics& metrics) {
  while (!Round(settings, sql, extension, writer, metrics).run()) continue;
}

}  // namespace wal2json::reader
