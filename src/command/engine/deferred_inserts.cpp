#include "command/engine/deferred_inserts.h"

#include <algorithm>

namespace wal2json::command {
namespace {

// All have the same length, so they sort as numbers.
std::string sortable(uint64_t number) {
  return fmt::format("{:016x}", number);
}

std::string key_text(const TableSchema& schema, const Row& row) {
  std::string text;
  for (const size_t index : schema.key) add_item(text, row.cells[index].json);
  return text;
}

// Rows with the same key can be told apart only by the rest.
std::string name_of_row(const Change& change, const Row& row) {
  std::string text;
  for (const Cell& cell : row.cells) text.append(cell.json) += cell.is_exact_text ? ';' : ',';
  return sortable(change.oid) + sortable(digest(key_text(change.table->schema, row))) +
         sortable(digest(text));
}

std::string_view modifier_of(const DataType& type) {
  return std::string_view(type.name).substr(std::min(type.name.find('('), type.name.size()));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
bool has_same_values(const DataType& left, const DataType& right) {
  return left.oid == right.oid && modifier_of(left) == modifier_of(right) &&
         (left.kind == DataType::Kind::kEnum || left.labels == right.labels) &&
         std::ranges::equal(left.parts, right.parts, has_same_values);
}

// Whether either schema can read the other's rows. The names of types do not count.
bool has_same_rows(const TableSchema& left, const TableSchema& right) {
  const auto is_same = [](const Column& one, const Column& other) {
    return one.json_name == other.json_name && one.position == other.position &&
           has_same_values(one.type, other.type);
  };
  return left.key == right.key && std::ranges::equal(left.columns, right.columns, is_same);
}

}  // namespace

// A change with no old row has made its table stale, so only its order matters.
void DeferredInserts::take_row(const Change& row, const TakeChange& next) {
  row.read_rows(old_row_, new_row_);
  if (row.kind == Change::Kind::kInsert) return add(row, row.line);
  if (old_row_.kind != Row::Kind::kWhole) {
    release(row.oid, next);
    return next(row);
  }
  const bool was_waiting = remove_old_row(row);
  if (row.kind == Change::Kind::kDelete) return was_waiting ? void() : next(row);
  const TableSchema& schema = row.table->schema;
  if (!was_waiting && key_text(schema, old_row_) == key_text(schema, new_row_)) return next(row);
  add(row, as_insert(row));
  if (was_waiting) return;
  const std::string line = as_delete(row);
  Change removal = row;
  removal.kind = Change::Kind::kDelete;
  removal.record = removal.line = line;
  next(removal);
}

// The server refuses to truncate a table or to alter its columns while its keys may not be unique.
// It does allow renames, but one of the table or a column leads to a new copy. A description that
// changes no row is passed over: keys may not be unique, and another run may not have it.
void DeferredInserts::take_other(const Change& change, const TakeChange& next) {
  const auto ends_wait = [&](Oid oid, const Waiting& waiting) {
    if (change.kind == Change::Kind::kCommit) return true;
    if (std::ranges::count(change.parts, waiting.table, &Change::table) > 0) return true;
    if (change.table != waiting.table && change.oid != oid) return false;
    if (change.kind != Change::Kind::kSchema) return true;
    const Table& table = *change.table;
    return change.oid != oid || &table != waiting.table || !table.schema.key_is_deferrable ||
           !has_same_rows(table.schema, waiting.schema);
  };
  std::vector<Oid> ended;
  for (const auto& [oid, waiting] : tables_) {
    if (ends_wait(oid, waiting)) ended.push_back(oid);
  }
  for (const Oid table : ended) release(table, next);
  next(change);
}

void DeferredInserts::add(const Change& row, std::string_view insert) {
  if (!inserts_) {
    inserts_.emplace();
    numbers_.emplace();
  }
  if (!tables_.contains(row.oid))
    tables_[row.oid] = {row.table, row.table->schema, row.transaction};
  const std::string number = sortable(row.oid) + sortable(++count_);
  inserts_->put(number, sortable(row.leaf).append(insert));
  numbers_.value().put(name_of_row(row, new_row_) + number, number);
}

// A number whose insert has been released is left behind until the commit, and counts for nothing.
bool DeferredInserts::remove_old_row(const Change& row) {
  if (!tables_.contains(row.oid)) return false;
  const std::string name = name_of_row(row, old_row_);
  for (;;) {
    const auto found = numbers_.value().first_from(name);
    if (!found || !found->key.starts_with(name)) return false;
    numbers_->put(found->key, "");
    if (inserts_.value().get(found->value).empty()) continue;
    inserts_->put(found->value, "");
    return true;
  }
}

// The table may have its next schema already, so the earlier one is put back meanwhile.
void DeferredInserts::release(Oid table, const TakeChange& next) {
  auto node = tables_.extract(table);
  if (node.empty()) return;
  Waiting& waiting = node.mapped();
  const bool is_altered = waiting.schema.record != waiting.table->schema.record;
  const auto swap_schemas = [&] {
    if (!is_altered) return;
    std::swap(waiting.schema, waiting.table->schema);
    waiting.table->prepared.reset();
  };
  swap_schemas();
  const std::string start = sortable(table);
  for (std::optional<ScratchMap::Entry> entry;
       (entry = inserts_.value().first_from(start)) && entry->key.starts_with(start);) {
    inserts_->put(entry->key, "");
    next({.kind = Change::Kind::kInsert,
          .line = std::string_view(entry->value).substr(start.size()),
          .table = waiting.table,
          .oid = table,
          .leaf = static_cast<Oid>(std::stoul(entry->value.substr(0, start.size()), nullptr, 16)),
          .transaction = waiting.transaction});
  }
  swap_schemas();
  if (tables_.empty()) numbers_.value().clear();
}

}  // namespace wal2json::command
