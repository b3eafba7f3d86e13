#include "command/sources/pgoutput/pieces.h"

#include "command/pg/key_samples.h"
#include "command/pg/slots.h"
#include "command/sources/common/job_copies.h"
#include "command/sources/pgoutput/table_reader.h"
#include "wal2json/format/fields.h"
#include "wal2json/json/escape.h"

namespace wal2json::command::pgoutput {
namespace {

// A wait for a lock is cut short, since it too holds vacuum back.
constexpr const char* kBeginPiece =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '10s'";

// From stored bytes to JSON.
constexpr uint64_t kMostUsualGrowth = 4;

constexpr uint64_t kFirstGuessAtRowSize = 1000;
constexpr uint64_t kMostGrowthOfLimit = 16;

// As KeyColumns has it. Formats 1 and 2 write times in the session's style and zone.
const char* order_of(Oid type, const FormatTraits& traits) {
  using namespace oids;
  if (type == kInt2 || type == kInt4 || type == kInt8 || type == kOid) return "integer";
  if (type == kUuid || type == kText || type == kVarchar) return "bytes";
  const bool is_time = type == kDate || type == kTimestamp || type == kTimestamptz;
  return is_time && traits.fixes_settings ? "time" : nullptr;
}

// The key by which a table can be cut.
struct CutKey {
  KeyColumns columns;
  std::vector<ColumnIndex> places;
  std::string list;  // in SQL
};

// Under a deferrable key, two rows can have the same one in the middle of a transaction.
CutKey cut_key_of(const Outline& outline, const FormatTraits& traits) {
  const Facts& table = *outline.table;
  const IndexFacts* index =
      outline.identity == Identity::kKey ? table.identity_key() : table.primary_key();
  if (outline.identity == Identity::kNone || index == nullptr || index->is_deferrable ||
      !index->is_plain)
    return {};
  CutKey key{.places = outline.places_of(index->columns)};
  std::string name;
  for (const ColumnIndex place : key.places) {
    const ColumnFacts& column = outline.columns[place];
    const char* order = order_of(table.base_of(column.type), traits);
    if (order == nullptr || column.treatment != Treatment::kSend || !is_utf8(column.name))
      return {};
    HeapBuffer quoted;
    put_string(quoted, column.name);
    key.columns.columns.push_back({std::string(quoted.view().substr(1, quoted.size() - 2)), order});
    name += fmt::format("{} {} {};", column.number, table.base_of(column.type), column.name);
    add_item(key.list, in_quotes(column.name));
  }
  key.columns.name = fmt::to_string(digest(name));
  return key.places.empty() ? CutKey() : key;
}

std::string json_name_of(const Setup& setup, const Outline& outline) {
  HeapBuffer name(setup.takes_any_bytes);
  put_table_name(name, outline.named().name);
  return std::string(name.view());
}

// A piece whose basis no table has, so that its task is started again.
Chunk outdated_piece(const Setup& setup, const Outline& outline) {
  return {
      .start = PieceStart{.sent_as = outline.root->oid, .json_name = json_name_of(setup, outline)},
      .end = PieceEnd()};
}

// One task, on its job's thread.
class PieceTask {
 public:
  PieceTask(const Setup& setup, const Outline& outline, CopyTask task, uint64_t size,
            CopyJobs::Job& job)
      : setup_(setup),
        reader_(setup, outline),
        task_(std::move(task)),
        size_(size),
        limit_(std::max<uint64_t>(size / kFirstGuessAtRowSize, 1)),
        job_(job),
        ask_([&job](const std::string& sql) { return job.query(sql); }) {}

  void run(const std::set<Oid>& written_tables) try {
    job_.query(setup_.session_settings());
    choose_key();
    const Lsn start = read_moment(ask_).position;
    wait_for_writers(written_tables, ask_);
    for (bool is_first = true; !job_.is_abandoned(); is_first = false) {
      if (!hand_over_piece(read_piece(is_first ? start : read_moment(ask_).position), is_first))
        return;
    }
  } catch (const Error& error) {
    if (job_.connection().is_in_transaction()) job_.query("ROLLBACK");
    if (error.kind == Error::kTransient || has_written_ || is_current(setup_, table(), ask_)) throw;
    job_.hand_over(outdated_piece(setup_, reader_.outline()));
  }

 private:
  const Facts& table() const { return *reader_.outline().table; }

  void choose_key() {
    key_ = cut_key_of(reader_.outline(), setup_.traits);
    if (!table().published.filters.empty()) task_.ways = 1;
    if (!task_.columns.empty()) {
      if (task_.columns.name == key_.columns.name) return;
      throw KeyHasChanged(Error::kTable, "the table no longer has the key that it was cut by");
    }
    const Result found = job_.query(
        fmt::format("SET LOCAL lock_timeout = '10s'; SELECT pg_catalog.pg_table_size({}) AS size",
                    table().oid));
    if (!table().is_partitioned && found.number(0, "size") * kMostUsualGrowth <= size_) key_ = {};
    task_.columns = key_.columns;
  }

  std::string comparison(const char* sign, const Key& key) const {
    std::string values;
    for (const std::string& value : key.values) add_item(values, job_.connection().literal(value));
    return fmt::format("({}) {} ({})", key_.list, sign, values);
  }

  std::string command() const {
    if (key_.columns.empty()) return reader_.command(ask_, "");
    const KeyRange& range = task_.range;
    std::string conditions;
    if (range.after) conditions = comparison(range.is_one_row ? ">=" : ">", *range.after);
    if (range.through) add_item(conditions, comparison("<=", *range.through), " AND ");
    return reader_.command(ask_, conditions,
                           fmt::format("ORDER BY {} LIMIT {}", key_.list, limit_));
  }

  Chunk read_piece(Lsn lsn) {
    job_.query(kBeginPiece);
    const Outline& outline = reader_.outline();
    PieceStart start{.snapshot = read_snapshot(ask_),
                     .until = read_moment(ask_).position,
                     .sent_as = outline.root->oid,
                     .json_name = json_name_of(setup_, outline),
                     .has_fixed_range = outline.condition.has_value(),
                     .columns = key_.columns,
                     .basis = basis_of(table())};
    start.marker = reader_.start_marker(lsn, start.until);
    reader_.add_line(start.description = reader_.description());
    Chunk chunk{.start = std::move(start)};
    std::vector<std::string> last_key;
    job_.copy(command(), [&](std::string_view row) { take_row(row, chunk, last_key); });
    job_.query("COMMIT");

    chunk.bytes = reader_.take_lines();
    chunk.end.emplace().marker = reader_.stop_marker();
    if (last_key.empty()) return chunk;
    chunk.end->cut_after = key_.columns.key_from(std::move(last_key));
    if (!chunk.end->cut_after)
      throw Error(Error::kTable, "the server has sent a key that cannot be read");
    limit_ = std::clamp<uint64_t>(reader_.rows() * size_ / chunk.bytes.size(), 1,
                                  kMostGrowthOfLimit * limit_);
    return chunk;
  }

  // Rows that turn out to be larger than was guessed are left to the next piece.
  void take_row(std::string_view row, Chunk& chunk, std::vector<std::string>& last_key) {
    if (!last_key.empty()) return;
    reader_.add_row(row);
    if (reader_.size() < size_ && (key_.columns.empty() || reader_.rows() < limit_)) return;
    for (const ColumnIndex place : key_.places) last_key.emplace_back(reader_.last_value(place));
    if (!key_.columns.empty()) return;
    chunk.bytes = reader_.take_lines();
    job_.hand_over(std::exchange(chunk, {}));
    has_written_ = true;
  }

  // Gives whether the task goes on.
  bool hand_over_piece(Chunk chunk, bool is_first) {
    PieceEnd& end = chunk.end.value();
    const bool has_more = end.cut_after && end.cut_after != task_.range.through;
    task_.range.after = end.cut_after;
    if (has_more && is_first && task_.ways > 1) end.split_keys = find_split_keys(job_, task_);
    const bool ends_task = end.ends_task = !has_more || !end.split_keys.empty();
    job_.hand_over(std::move(chunk));
    return !ends_task;
  }

  const Setup& setup_;
  TableReader reader_;
  CopyTask task_;
  const uint64_t size_;
  uint64_t limit_;  // of rows, which a piece's size is turned into
  CopyJobs::Job& job_;
  const Ask ask_;
  CutKey key_;
  bool has_written_ = false;  // a part of a piece
};

class Pieces final : public JobCopies {
 public:
  Pieces(Context& context, const CopySettings& settings, std::function<void()> wake, int& patience)
      : JobCopies(context.slot.sql, settings, std::move(wake), patience),
        context_(context),
        watch_(context.watch),
        piece_size_(settings.piece_size) {}

  // A table that comes up again may do so because it has been altered.
  void start(const CopyTask& task) override {
    if (!started_.insert(task.leaf).second && !is_as_last_seen(task.leaf)) watch_.look();
    const Catalog& catalog = watch_.latest();
    const FactsPtr& table = catalog.share(task.leaf);
    if (table == nullptr || table->sent_as == 0) {
      return run(task.id, [](CopyJobs::Job&) { throw Error(Error::kTable, "it is not selected"); });
    }
    const Setup& setup = context_.setup;
    const Outline outline(catalog, table, setup.traits);
    if (watch_.refusal_of(task.leaf) ||
        (!table->is_partitioned && table->published.actions.empty()))
      return put_off(task, outline);
    run(task.id,
        [&setup, outline, task, size = piece_size_, written = with_leaves(catalog, task.leaf)](
            CopyJobs::Job& job) { PieceTask(setup, outline, task, size, job).run(written); });
  }

  // The stream gets to a piece's position only once the WAL has been flushed that far.
  std::vector<Chunk> receive() override {
    std::vector<Chunk> chunks = JobCopies::receive();
    std::optional<Lsn> now;
    for (Chunk& chunk : chunks) {
      if (!chunk.start) continue;
      if (!now) now = flushed_moment(watch_.sql()).position;
      chunk.start->until = *now;
    }
    return chunks;
  }

  bool is_outdated(const CopyTask& task, const PieceStart& piece) override {
    const Facts* known = context_.known.catalog().find(task.leaf);
    return known == nullptr || basis_of(*known) != piece.basis ||
           !is_current(context_.setup, *known, watch_.sql().asker());
  }

 private:
  bool is_as_last_seen(Oid leaf) {
    const Facts* table = watch_.latest().find(leaf);
    return table != nullptr && is_current(context_.setup, *table, watch_.sql().asker());
  }

  // A copy is of no use until the table has joined the publication.
  void put_off(const CopyTask& task, const Outline& outline) {
    run(task.id, [refusal = watch_.refusal_of(task.leaf), &setup = context_.setup,
                  outline](CopyJobs::Job& job) {
      if (!refusal || !refusal->is_lasting()) return job.hand_over(outdated_piece(setup, outline));
      throw Error(refusal->error);
    });
  }

  Context& context_;
  CatalogWatch& watch_;
  const uint64_t piece_size_;
  std::set<Oid> started_;
};

}  // namespace

std::unique_ptr<CopyStream> copy_in_pieces(Context& context, const CopySettings& settings,
                                           std::function<void()> wake, int& patience) {
  return std::make_unique<Pieces>(context, settings, std::move(wake), patience);
}

// An amount of money would be read in the C locale, which is not the one that it was sent in.
std::optional<RowReading> copy_one_row(Context& context, const RowRequest& request) {
  Connection& sql = context.watch.sql();
  const Facts* known = context.known.catalog().find(request.leaf);
  const FactsPtr table = context.watch.latest().share(request.leaf);
  if (known == nullptr || table == nullptr || table->sent_as == 0 || request.key.empty())
    return std::nullopt;
  std::string conditions;
  for (const auto& [name, value] : request.key) {
    const ColumnFacts* then = known->column(name);
    const ColumnFacts* column = then != nullptr ? table->column(then->number) : nullptr;
    if (column == nullptr || column->treatment != Treatment::kSend ||
        table->base_of(column->type) == oids::kMoney)
      return std::nullopt;
    add_item(conditions, fmt::format("{} = {}", in_quotes(column->name), sql.literal(value)),
             " AND ");
  }
  TableReader reader(context.setup, Outline(context.watch.latest(), table, context.setup.traits));
  const std::string head = reader.start_marker(0, 0) + '\n';
  reader.add_line(head + reader.description());
  RowReading reading;
  try {
    sql.query(
        fmt::format("{}; SET LOCAL lock_timeout = {}", kBeginPiece, request.patience.count()));
    reading.snapshot = read_snapshot(sql);
    sql.copy_out(reader.command(sql.asker(), conditions, "LIMIT 1"),
                 [&](std::string_view row) { reader.add_row(row); });
  } catch (const ServerError&) {
    sql.query("ROLLBACK");
    throw;
  }
  sql.query("COMMIT");
  reading.lines = reader.take_lines();
  return is_current(context.setup, *table, sql.asker()) ? std::optional(reading) : std::nullopt;
}

}  // namespace wal2json::command::pgoutput
