#include "command/destinations/postgres/table_view.h"

#include "command/destinations/postgres/records.h"
#include "command/destinations/postgres/relation.h"
#include "command/destinations/postgres/state.h"

namespace wal2json::command::postgres {
namespace {

// Splits a line of COPY's text. The values last until the next.
class CopyLine {
 public:
  TextRow read(std::string_view line, size_t count) {
    values_.clear();
    plain_.clear();
    plain_.reserve(line.size());
    line.remove_suffix(1);
    while (values_.size() < count) {
      const std::string_view field = line.substr(0, line.find('\t'));
      line.remove_prefix(std::min(line.size(), field.size() + 1));
      values_.push_back(field == "\\N" ? std::nullopt : std::optional(without_escapes(field)));
    }
    return values_;
  }

 private:
  std::string_view without_escapes(std::string_view field) {
    constexpr std::string_view kEscaped = "bfnrtv\\";
    constexpr std::string_view kMeant = "\b\f\n\r\t\v\\";
    size_t mark = field.find('\\');
    if (mark == std::string_view::npos) return field;
    const size_t start = plain_.size();
    for (; mark != std::string_view::npos; mark = field.find('\\')) {
      plain_.append(field.substr(0, mark)) += kMeant.at(kEscaped.find(field.at(mark + 1)));
      field.remove_prefix(mark + 2);
    }
    return std::string_view(plain_.append(field)).substr(start);
  }

  std::vector<std::optional<std::string_view>> values_;
  std::string plain_;
};

class TargetView final : public TableView {
 public:
  // A snapshot sees a table as empty if it is truncated or rewritten before it is locked.
  TargetView(Target& target, Oid oid) : target_(target), oid_(oid) {
    has_unsent_columns = true;
    for (std::optional<TableName> locked;
         read(), table_ && !table_->is_view && table_->name != locked;) {
      locked = table_->name;
      target_.roll_back();
      target_.read("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      lock(*locked);
    }
    if (table_ && table_->is_view)
      why_skipped = "it is a materialized view, which the target refreshes";
    const auto tracked = checkpoint.tables.find(oid);
    if (tracked != checkpoint.tables.end() && tracked->second.name.schema == kOwnSchema)
      why_skipped = "the schema wal2json is not copied";
  }

  ~TargetView() override {
    try {
      target_.roll_back();
    } catch (...) {
      target_.connection().close();
    }
  }

  TargetView(const TargetView&) = delete;
  TargetView& operator=(const TargetView&) = delete;

  bool fits(const TableSchema& schema) const override {
    return !table_ || table_->schema.has_same_values_as(schema);
  }

  void scan(const Table& table, const std::function<void(TextRow)>& take) override try {
    const TableSchema& schema = table.schema;
    const Relation relation = Relation::get(target_, table_ ? table_->name : table.name);
    if (table_ && table_->is_partition && !relation.is_partition) {
      throw Error(Error::kTable, "it has been detached from its parent in the target");
    }
    std::string values;
    for (const Column& column : schema.columns) add_item(values, value_of(column, relation));
    CopyLine line;
    target_.connection().copy_out(
        fmt::format("COPY (SELECT {} FROM {}) TO STDOUT", values, relation.alone()),
        [&](std::string_view bytes) { take(line.read(bytes, schema.columns.size())); });
  } catch (const ServerError& error) {
    if (is_passing(error)) throw;
    throw Error(Error::kTable, error.what());
  }

 private:
  void read() {
    std::vector<std::string> names = Checkpoint::entries_about(oid_);
    const std::string own = names.emplace_back(fmt::format("{}{}", TargetTable::kEntry, oid_));
    const Entries entries = read_entries(target_, names);
    checkpoint = Checkpoint::read(checkpoint_among(entries));
    table_ =
        entries.contains(own) ? std::optional(TargetTable::parse(entries.at(own))) : std::nullopt;
  }

  // If it has just been renamed its record says so, and any other failure shows in the scan.
  void lock(const TableName& name) try {
    target_.read(fmt::format("SAVEPOINT lock; LOCK {} IN ACCESS SHARE MODE", name.label()));
  } catch (const ServerError& error) {
    if (is_passing(error)) throw;
    target_.read("ROLLBACK TO lock");
  }

  // Where the target has another of the server's types, a value is cast back unless that cuts it.
  std::string value_of(const Column& column, const Relation& relation) const {
    constexpr Oid kFirstUsersOid = 16384;
    const bool is_known = table_ && table_->columns.contains(column.position);
    const auto* found =
        relation.column(is_known ? table_->columns.at(column.position) : column.name);
    if (found == nullptr) {
      throw Error(Error::kTable, "the target's table has no column " + in_quotes(column.name));
    }
    const bool is_alike = found->type == column.type.name || column.type.oid >= kFirstUsersOid;
    if (is_alike) return in_quotes(found->name);
    return fmt::format(
        "CASE WHEN {0} IS NULL THEN NULL WHEN concat({0}::{1}::{2}) = concat({0})"
        " THEN concat({0}::{1}) ELSE concat({0}) END",
        in_quotes(found->name), column.type.name, found->type);
  }

  Target& target_;
  const Oid oid_;
  std::optional<TargetTable> table_;
};

}  // namespace

std::unique_ptr<TableView> view_table(Target& target, Oid table) {
  return std::make_unique<TargetView>(target, table);
}

}  // namespace wal2json::command::postgres
