#include "command/sources/pgoutput/table_reader.h"

#include "command/model/copies.h"
#include "command/pg/catalog.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr std::string_view kNoToken = "none";
constexpr size_t kUsualDocumentSize = size_t{64} << 10;
constexpr Milliseconds kLongestWaitForWriters = 10s;

char unescaped(char letter) {
  constexpr std::string_view kLetters = "bfnrtv";
  constexpr std::string_view kMeant = "\b\f\n\r\t\v";
  const size_t place = kLetters.find(letter);
  return place != std::string_view::npos ? kMeant[place] : letter;
}

std::set<std::string> writers_of(const std::set<Oid>& tables, const Ask& ask) {
  const Result found = ask(fmt::format(
      "SELECT virtualtransaction FROM pg_catalog.pg_locks WHERE relation = ANY ({}) AND granted"
      " AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND database ="
      " (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())",
      oid_array(tables)));
  std::set<std::string> writers;
  for (int row = 0; row < found.rows(); ++row)
    writers.insert(found.text(row, "virtualtransaction"));
  return writers;
}

// The stream has no changes of one that is unlogged or foreign, so a copy must not have its rows.
std::set<Oid> undecoded_partitions(Oid root, const Ask& ask) {
  const Result found = ask(fmt::format(
      "SELECT oid FROM pg_catalog.pg_partition_tree({}) JOIN pg_catalog.pg_class ON oid = relid"
      " WHERE relkind = 'f' OR relkind = 'r' AND relpersistence <> 'p'",
      root));
  std::set<Oid> partitions;
  for (int row = 0; row < found.rows(); ++row) partitions.insert(found.number(row, "oid"));
  return partitions;
}

}  // namespace

TableReader::TableReader(const Setup& setup, Outline outline)
    : printer_(setup, [this](std::string_view line) { add_line(line); }),
      plan_(printer_.plan(std::move(outline), Plan::Tuples::kSent)),
      records_(setup.traits, printer_.emitter(), printer_),
      transcoder_(setup.transcoder.get()) {}

// Printing a row filter locks its table, which is why no look does it.
std::string TableReader::command(const Ask& ask, std::string conditions,
                                 std::string_view rest) const {
  const Facts& table = *outline().table;
  const std::set<Oid> filters(table.published.filters.begin(), table.published.filters.end());
  if (!filters.empty()) {
    const Result found = ask(fmt::format(
        "SELECT coalesce(string_agg(pg_get_expr(prqual, prrelid), ' OR '), 'false') AS filter"
        " FROM pg_catalog.pg_publication_rel WHERE oid = ANY ({})",
        oid_array(filters)));
    add_item(conditions, fmt::format("({})", found.bytes(0, "filter")), " AND ");
  }
  if (table.is_partitioned && table.holds_rows()) {
    const std::set<Oid> unsent = undecoded_partitions(table.oid, ask);
    if (!unsent.empty())
      add_item(conditions, fmt::format("tableoid <> ALL ({})", oid_array(unsent)), " AND ");
  }
  std::string columns;
  for (const ColumnFacts& column : outline().columns) add_item(columns, in_quotes(column.name));
  return fmt::format(
      "COPY (SELECT {} FROM {}{} WHERE {} {}) TO STDOUT{}", columns,
      table.is_partitioned ? "" : "ONLY ", table.label(),
      !table.holds_rows()  ? "false"
      : conditions.empty() ? "true"
                           : conditions,
      rest, transcoder_ != nullptr ? fmt::format(" (ENCODING '{}')", transcoder_->encoding()) : "");
}

SnapshotSubject TableReader::subject() const {
  SnapshotSubject subject{outline().named()};
  if (outline().is_partition()) {
    subject.range = PartitionRange{outline().named_part(), outline().bound, outline().condition};
  }
  return subject;
}

std::string TableReader::start_marker(Lsn lsn, Lsn until) {
  rows_ = 0;
  records_.start(subject(), kNoToken, lsn_ = lsn, until);
  return take_lines();
}

std::string TableReader::stop_marker() {
  records_.stop(subject(), rows_);
  return take_lines();
}

std::string TableReader::description() {
  if (RelationEmitter* relations = printer_.emitter().relations())
    relations->relation(kSnapshotTransaction, *plan_->layout, lsn_);
  return take_lines();
}

void TableReader::add_row(std::string_view row) {
  if (transcoder_ != nullptr && !is_ascii(row)) row = converted_ = transcoder_->to_utf8(row);
  split(row);
  core::Change change{
      .ordinal = static_cast<uint32_t>(++rows_), .lsn = lsn_, .layout = plan_->layout};
  printer_.pick_cells(*plan_, *tuple_, *tuple_, change);
  printer_.emitter().change(records_.open_rows(), change);
  if (printer_.line().size() >= kUsualDocumentSize) records_.close_rows();
}

// A value is never longer than its escaped form, so `unescaped_` does not move while it is filled.
void TableReader::split(std::string_view row) {
  if (row.ends_with('\n')) row.remove_suffix(1);
  tuple_->reset(true);
  unescaped_.clear();
  const bool has_escapes = row.find('\\') != std::string_view::npos;
  if (has_escapes) unescaped_.reserve(row.size());
  while (tuple_->size() < plan_->width) {
    std::string_view field = row.substr(0, row.find('\t'));
    row.remove_prefix(std::min(row.size(), field.size() + 1));
    if (!has_escapes || field.find('\\') == std::string_view::npos) {
      tuple_->add(field);
    } else if (field == "\\N") {
      tuple_->add_null();
    } else {
      const size_t start = unescaped_.size();
      for (size_t mark = 0; (mark = field.find('\\')) < field.size() - 1 && !field.empty();) {
        unescaped_.append(field.substr(0, mark)) += unescaped(field[mark + 1]);
        field.remove_prefix(mark + 2);
      }
      tuple_->add(std::string_view(unescaped_.append(field)).substr(start));
    }
  }
}

void TableReader::add_line(std::string_view line) {
  if (!line.empty()) add_item(lines_, line, "\n");
}

std::string TableReader::take_lines() {
  records_.close_rows();
  return std::exchange(lines_, {});
}

void wait_for_writers(const std::set<Oid>& tables, const Ask& ask) {
  const auto start = Clock::now();
  for (std::set<std::string> left = writers_of(tables, ask); !left.empty();) {
    if (Clock::now() - start > kLongestWaitForWriters) {
      throw TableIsBusy(Error::kTable, "a transaction that writes to it has not ended in time",
                        "End the transaction that has long been writing to it, or holds its lock.");
    }
    pause_for(Clock::now() - start < kTick ? 2ms : 20ms);
    const std::set<std::string> now = writers_of(tables, ask);
    std::erase_if(left, [&](const std::string& writer) { return !now.contains(writer); });
  }
}

std::set<Oid> with_leaves(const Catalog& catalog, Oid table) {
  std::set<Oid> tables(catalog.leaves(table).begin(), catalog.leaves(table).end());
  tables.insert(table);
  return tables;
}

}  // namespace wal2json::command::pgoutput
