#include "command/engine/piece_writer.h"

namespace wal2json::command {

namespace {

// Otherwise the user is told of each partition.
bool is_reported_whole(const TableState& state) {
  return state.is_stale && state.progress.scope == CopyProgress::Scope::kWhole;
}

void report_copy(std::string_view label, uint64_t rows) {
  inform(fmt::format("copied {}: {}", label, count_of(rows, "row")));
}

}  // namespace

PieceWriter::PieceWriter(const Parts& parts)
    : parts_(parts),
      tracker_(parts.pipeline.tracker),
      records_(parts.pipeline.session.records()),
      write_([&writer = parts.writer](const Change& change) { writer.write(change); }) {}

TableState& PieceWriter::state_of(const Task& task) const {
  return parts_.pipeline.checkpoint.tables.at(task.sent_as).state;
}

// The piece of a table that cannot be cut is written as it comes, and copied again if it is cut
// short.
bool PieceWriter::write(Task& task, Chunk& chunk, CopyStream& copies) {
  if (chunk.start) task.piece = std::move(chunk.start);
  if (!task.is_writing && !(fits_stream(task, copies) && begin_piece(task))) {
    parts_.tasks.cancel(task);
    return false;
  }
  write_rows(task, chunk.bytes);
  if (!task.is_over) {
    UnreadRows& unread = state_of(task).progress.unread.at(task.leaf);
    task.is_writing = unread.is_torn = !chunk.end;
    unread.range_record = unread.is_torn && task.piece->has_fixed_range ? task.piece->marker : "";
    if (chunk.end) end_piece(task, *chunk.end);
  }
  parts_.pipeline.destination.flush();
  return true;
}

bool PieceWriter::fits_stream(Task& task, CopyStream& copies) {
  PieceStart& piece = task.piece.value();
  if (piece.sent_as != task.sent_as) {
    tracker_.apply(task.sent_as, event::Outdated{"it was attached or detached during its copy"});
    return false;
  }
  if (!piece.description.empty()) {
    const TableSchema schema = TableSchema::parse(piece.description);
    task.shapes.insert(shape_of(piece.json_name, schema));
    for (KeyColumns::Column& column : piece.columns.columns) {
      column.position = position_of(column.json_name, schema);
    }
  }
  return task.shapes.size() <= 1 && !is_truncated(task, piece) &&
         (task.must_see == 0 || piece.snapshot.saw(task.must_see)) &&
         !copies.is_outdated(task, piece);
}

bool PieceWriter::begin_piece(Task& task) {
  const PieceStart& piece = task.piece.value();
  TableState& state = state_of(task);
  if (state.progress.scope == CopyProgress::Scope::kNone) {
    records_.start_table(piece, state.is_stale, write_);
    tracker_.apply(task.sent_as, event::CopyAnnounced{});
  }
  UnreadRows& unread = state.progress.unread.at(task.leaf);
  if (!unread.is_begun && unread.has_own_markers && !records_.start_partition(piece, write_)) {
    tracker_.apply(task.sent_as, event::Outdated{"a partition of it cannot be copied alone"});
    return false;
  }
  unread.is_begun = true;
  task.columns = unread.columns = piece.columns;
  return true;
}

void PieceWriter::write_rows(Task& task, std::string_view lines) {
  uint64_t rows = 0;
  records_.read(lines, Change::From::kCopy, [&](Change change) {
    if (change.kind == Change::Kind::kSchema) change.begin = task.piece.value().marker;
    if (change.is_row()) change.leaf = task.leaf;
    parts_.writer.write(change);
    rows += change.is_row() ? 1 : 0;
  });
  TableState& state = state_of(task);
  state.rows_copied += rows;
  state.progress.unread[task.leaf].rows_copied += rows;
  parts_.report.count(rows);
}

// A change that was held can call for a row to be read again, unless the table cannot be cut.
void PieceWriter::end_piece(Task& task, const PieceEnd& end) {
  UnreadRows& unread = state_of(task).progress.unread.at(task.leaf);
  unread.note_piece(task.range, end.cut_after);
  unread.split(end.split_keys);
  task.range.after = end.cut_after;
  task.is_over = end.ends_task;
  if (task.ways > 1) parts_.plan.at(task.sent_as).split_leaves.insert(task.leaf);
  if (!end.split_keys.empty()) parts_.tasks.wishes.push_front({task.sent_as, task.leaf});
  if (task.held.empty() || task.columns.empty()) finish_leaf_if_done(task, end);
  parts_.pipeline.destination.flush();
  parts_.joiner.release(task, &task.piece.value().snapshot);
  finish_leaf_if_done(task, end);
}

void PieceWriter::finish_leaf_if_done(const Task& task, const PieceEnd& end) {
  std::map<Oid, UnreadRows>& leaves = state_of(task).progress.unread;
  const auto found = leaves.find(task.leaf);
  if (found == leaves.end() || !found->second.empty()) return;
  const UnreadRows done = std::move(leaves.extract(found).mapped());
  if (done.has_own_markers) records_.stop_partition(end, done.rows_copied, write_);
  const std::map<Oid, SelectedTable>& listed = parts_.plan.at(task.sent_as).leaves;
  if (listed.contains(task.leaf) && !is_reported_whole(state_of(task))) {
    report_copy(listed.at(task.leaf).label, done.rows_copied);
  }
  finish_table_if_done(task.sent_as);
}

void PieceWriter::finish_table_if_done(Oid table) {
  const auto found = parts_.pipeline.checkpoint.tables.find(table);
  if (found == parts_.pipeline.checkpoint.tables.end() || !parts_.plan.contains(table)) return;
  const TableState& state = found->second.state;
  if (state.progress.scope == CopyProgress::Scope::kNone || !state.progress.unread.empty()) return;
  if (state.progress.scope == CopyProgress::Scope::kWhole) {
    records_.stop_table(table, state.rows_copied, write_);
  }
  if (is_reported_whole(state)) {
    report_copy(parts_.plan.at(table).leaves.begin()->second.label_sent_as, state.rows_copied);
  }
  tracker_.apply(table, event::CopyFinished{});
  found->second.altered_by = 0;
  parts_.plan.erase(table);
}

}  // namespace wal2json::command
