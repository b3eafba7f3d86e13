#include "reader/server/snapshots.h"

namespace wal2json::reader {
namespace {

constexpr size_t kPieceSize = size_t{64} << 10;

// Each message of a binary COPY is a row: the number of fields, the field's length and its bytes.
// The first also has the header, and the last is only a count of -1.
std::string_view field_of(std::string_view message) {
  constexpr size_t kHeaderSize = 19;
  constexpr size_t kRowOverhead = 6;
  if (message.starts_with("PGCOPY\n")) message.remove_prefix(kHeaderSize);
  return message.substr(std::min(message.size(), kRowOverhead));
}

}  // namespace

Snapshots::Snapshots(const Connection& model, size_t tasks, Command command, size_t jobs)
    : tasks_(tasks), command_(std::move(command)) {
  while (connections_.size() < std::min(jobs, tasks_)) {
    connections_.push_back(model.another(Connection::Mode::kSql));
    processes_.push_back(connections_.back().process());
  }
  for (Connection& connection : connections_) {
    threads_.emplace_back([this, &connection] { work(connection); });
  }
}

Snapshots::~Snapshots() {
  is_abandoned_ = true;
}

void Snapshots::work(Connection& connection) try {
  for (size_t task = 0; (task = next_task_++) < tasks_;) {
    try {
      run(connection, task);
    } catch (const std::exception&) {
      hand_over({.task = task, .failure = std::current_exception()});
    }
  }
} catch (const Stopped&) {
  connection.cancel();
}

void Snapshots::run(Connection& connection, size_t task) {
  const Connection::Watch watch = [this] { throw_if_abandoned(); };
  watch();
  connection.query(command_(connection, task), watch);
  std::string lines;
  CopyData row;
  for (Connection::Copy state{}; state != Connection::Copy::kEnded;) {
    state = connection.next_copy_data(row);
    if (state == Connection::Copy::kNothingYet) {
      watch();
      connection.wait_for_input(kTick);
      connection.receive();
    } else if (state == Connection::Copy::kMessage && !field_of(row.bytes).empty()) {
      if (lines.size() >= kPieceSize) hand_over({task, std::exchange(lines, {})});
      add_item(lines, field_of(row.bytes), "\n");
    }
  }
  connection.finish_copy(watch);
  hand_over({task, std::move(lines), true});
}

void Snapshots::hand_over(Piece piece) {
  const size_t bytes = piece.lines.capacity();
  std::vector<Piece> pieces;
  pieces.push_back(std::move(piece));
  while (!channel_.put(pieces, bytes, kTick)) throw_if_abandoned();
}

void Snapshots::throw_if_abandoned() const {
  if (is_abandoned_) throw Stopped();
}

}  // namespace wal2json::reader
