#include "command/sources/wal2json/piece_reader.h"

#include "command/base/json.h"
#include "command/pg/key_samples.h"
#include "command/sources/common/classic.h"
#include "wal2json/filter/snapshot_token.h"

namespace wal2json::command {
namespace {

// A piece ends with the row that takes it past its size, and has a description besides.
constexpr size_t kUsualExcess = size_t{128} << 10;

KeyColumns columns_in(std::string_view heading) {
  const std::string_view name = json::find(heading, "key");
  if (name.empty()) return {};
  KeyColumns columns{json::to_string(name)};
  for (const std::string_view column : json::elements(json::find(heading, "columns"))) {
    const std::string_view quoted = json::find(column, "name");
    columns.columns.push_back({std::string(quoted.substr(1, quoted.size() - 2)),
                               json::to_string(json::find(column, "order"))});
  }
  return columns;
}

}  // namespace

Snapshot snapshot_in(const std::string& token) {
  const auto parsed = ParsedToken::parse(token);
  const auto* found = std::get_if<ParsedToken>(&parsed);
  if (found == nullptr) throw Error(Error::kPermanent, "a snapshot's token cannot be read");
  Snapshot snapshot{found->next_xid};
  for (const uint32_t distance : found->running)
    snapshot.running.push_back(found->next_xid - distance);
  return snapshot;
}

// A piece is handed over only once its transaction has ended, as that may have to wait.
void PieceReader::run(CopyJobs::Job& job) {
  for (bool is_first = true; !job.is_abandoned(); is_first = false) {
    messages_ = 0;
    job.copy(command(job.connection(), is_first), [&](std::string_view message) {
      if (!field_of(message).empty()) take_message(field_of(message), job);
    });
    KeyRange& rest = task_.range;
    const bool has_more = end_.cut_after && end_.cut_after != rest.through;
    rest.after = end_.cut_after;
    if (has_more && is_first && task_.ways > 1) end_.split_keys = find_split_keys(job, task_);
    const bool ends_task = end_.ends_task = !has_more || !end_.split_keys.empty();
    chunk_.end = std::exchange(end_, {});
    job.hand_over(std::exchange(chunk_, {}));
    if (ends_task) return;
  }
}

// A wait for a lock or for writers is cut short, since it too holds vacuum back.
std::string PieceReader::command(const Connection& connection, bool is_first) const {
  PluginOptions options = options_;
  const auto add_end = [&](const char* name, const std::optional<Key>& key) {
    if (!key) return;
    for (const std::string& value : key->values) options.pairs.emplace_back(name, value);
  };
  options.pairs.emplace_back("piece-size", fmt::to_string(size_));
  options.pairs.emplace_back("piece-waits", is_first ? "on" : "off");
  if (!task_.columns.empty()) options.pairs.emplace_back("piece-key", task_.columns.name);
  add_end(task_.range.is_one_row ? "piece-from" : "piece-after", task_.range.after);
  add_end("piece-through", task_.range.through);
  return "SET LOCAL lock_timeout = '10s';" +
         extension_.snapshot_command(connection, options, task_.leaf);
}

void PieceReader::take_message(std::string_view message, CopyJobs::Job& job) {
  ++messages_;
  if (messages_ == 1) {
    take_heading(message);
  } else if (messages_ == 2) {
    const std::string_view marker = message.substr(0, message.find('\n'));
    take_marker(marker);
    if (marker.size() < message.size()) add_lines(message.substr(marker.size() + 1), job);
  } else if (message.starts_with(R"({"action":"piece_cut")")) {
    end_.cut_after = key_in_array(json::find(message, "after"), task_.columns);
  } else if (message.starts_with(R"({"action":"snapshot_stop")")) {
    end_.marker = message;
  } else {
    add_lines(message, job);
  }
}

void PieceReader::take_heading(std::string_view heading) {
  task_.columns = columns_in(heading);
  if (!json::find(heading, "has_row_filter").empty()) task_.ways = 1;
  chunk_.start = PieceStart{
      .until = json::to_lsn(json::find(heading, "until")),
      .sent_as = static_cast<Oid>(json::to_number(json::find(heading, "oid"))),
      .json_name = fmt::format(R"("schema":{},"table":{})", json::find(heading, "schema"),
                               json::find(heading, "table")),
      .has_fixed_range = !json::find(heading, "has_fixed_range").empty(),
      .columns = task_.columns,
      .basis = pins_};
}

void PieceReader::take_marker(std::string_view marker) {
  PieceStart& start = chunk_.start.value();
  start.marker = marker;
  start.snapshot =
      snapshot_in(options_.format_version() < 3 ? token_in_marker(marker)
                                                : json::to_string(json::find(marker, "token")));
}

// Small tables are spared the room for a whole piece.
void PieceReader::add_lines(std::string_view lines, CopyJobs::Job& job) {
  if (task_.columns.empty() && chunk_.bytes.size() >= size_)
    job.hand_over(std::exchange(chunk_, {}));
  std::string& bytes = chunk_.bytes;
  if (chunk_.start && bytes.empty() && lines.starts_with(R"({"action":"R")")) {
    chunk_.start->description = lines.substr(0, lines.find('\n'));
  }
  if (bytes.size() > kUsualExcess) bytes.reserve(std::min(size_, uint64_t{1} << 30) + kUsualExcess);
  add_item(bytes, lines, "\n");
}

}  // namespace wal2json::command
