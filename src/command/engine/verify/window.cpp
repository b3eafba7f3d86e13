#include "command/engine/verify/window.h"

#include "command/base/process.h"
#include "command/model/value_text.h"

namespace wal2json::command::verify {
namespace {

// Past this it is better to wait until the destination has them.
constexpr size_t kMostChangingRows = 500'000;

}  // namespace

TextRow RowTexts::of(const Row& row, const TableSchema& schema) {
  bytes_.clear();
  ends_.assign(1, 0);
  for (size_t index = 0; index < row.cells.size(); ++index) {
    const Cell& cell = row.cells[index];
    if (cell.kind == Cell::Kind::kValue) append_text(cell, schema.columns[index].type, bytes_);
    ends_.push_back(bytes_.size());
  }
  values_.assign(row.cells.size(), std::nullopt);
  for (size_t index = 0; index < row.cells.size(); ++index) {
    if (row.cells[index].kind != Cell::Kind::kValue) continue;
    values_[index].emplace(bytes_.data() + ends_[index], ends_[index + 1] - ends_[index]);
  }
  return values_;
}

Lsn Window::earliest(Oid table) const {
  const auto found = last_commits_.find(table);
  return found != last_commits_.end() ? found->second + 1 : start_;
}

std::optional<ChangingRows> Window::changes_of(const TableSchema& schema, Lsn start, Lsn end) {
  schema_ = &schema;
  from_ = start;
  changing_.emplace();
  while (position_ < end) {
    throw_if_stopped();
    receive(kTick);
  }
  schema_ = nullptr;
  return std::exchange(changing_, std::nullopt);
}

void Window::receive(Milliseconds timeout) {
  for (const Batch& batch : stream_.receive(timeout)) {
    if (batch.kind == Batch::Kind::kFailure) std::rethrow_exception(batch.failure);
    if (batch.has_changes()) {
      stream_.read(batch, [this](const Change& change) { take(change); });
      is_in_transaction_ = batch.kind == Batch::Kind::kUnfinished;
    }
    if (!is_in_transaction_) position_ = std::max(position_, batch.position);
  }
  stream_.acknowledge(position_);
}

void Window::take(const Change& change) {
  if (change.kind == Change::Kind::kBegin) commit_ = change.lsn().value();
  if (change.oid != 0) note_change(change.oid, change);
  for (const Change& part : change.parts) note_change(part.table->schema.oid, part);
}

// A schema also comes before a table's first row in this stream, and so need not be news.
void Window::note_change(Oid table, const Change& change) {
  last_commits_[table] = commit_;
  if (schema_ == nullptr || table != schema_->oid || commit_ < from_ || !changing_) return;
  const bool is_harmless =
      change.table->schema.has_same_values_as(*schema_) &&
      (change.kind == Change::Kind::kSchema || (change.is_row() && note_row(change, *changing_)));
  if (!is_harmless || changing_->size() > kMostChangingRows) changing_.reset();
}

// Gives whether the change says which rows it is about.
bool Window::note_row(const Change& change, ChangingRows& changing) {
  change.read_rows(old_row_, new_row_);
  const bool has_old = change.kind != Change::Kind::kInsert;
  const bool has_new = change.kind != Change::Kind::kDelete;
  const std::vector<size_t> key = identifying_columns(*schema_);
  for (const size_t index : key) {
    if (!has_old) break;
    if (old_row_.kind == Row::Kind::kNone || !old_row_.cells[index].is_sent()) return false;
    if (has_new && !new_row_.cells[index].is_sent()) new_row_.cells[index] = old_row_.cells[index];
  }
  const uint64_t old_key = has_old ? digest_of(texts_.of(old_row_, *schema_), key) : 0;
  const uint64_t new_key = has_new ? digest_of(texts_.of(new_row_, *schema_), key) : 0;
  if (old_key != new_key) {
    if (has_old) changing[old_key].reset();
    if (has_new) changing[new_key].reset();
    return true;
  }
  const auto is_sent = [&](size_t index) { return new_row_.cells[index].is_sent(); };
  const auto [entry, is_first] = changing.try_emplace(new_key, std::in_place);
  std::optional<std::vector<size_t>>& left_alone = entry->second;
  if (!left_alone) return true;
  for (size_t index = 0; is_first && index < new_row_.cells.size(); ++index) {
    if (!is_sent(index)) left_alone->push_back(index);
  }
  std::erase_if(*left_alone, is_sent);
  return true;
}

}  // namespace wal2json::command::verify
