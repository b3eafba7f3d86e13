#include "command/pg/key_samples.h"

#include "command/base/json.h"

namespace wal2json::command {
namespace {

constexpr size_t kSamplesForEachWay = 32;

// Each page gives one key at most, since those on one page are mostly alike.
std::string sample_query(CopyJobs::Job& job, const CopyTask& task) {
  const Result table = job.query(fmt::format(
      "SET LOCAL lock_timeout = '10s'; SELECT {0}::pg_catalog.regclass AS label, least(100, 100.0 "
      "* {1} *"
      " current_setting('block_size')::int / greatest(pg_relation_size({0}), 1)) AS percent",
      task.leaf, task.ways * kSamplesForEachWay));
  std::string texts;
  for (const KeyColumns::Column& column : task.columns.columns) {
    add_item(texts, in_quotes(json::to_string('"' + column.json_name + '"')) + "::text");
  }
  return fmt::format(
      "SET LOCAL lock_timeout = '10s'; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC;"
      "SELECT DISTINCT ON ((ctid::text::point)[0]) to_json(ARRAY[{}]) AS key"
      " FROM ONLY {} TABLESAMPLE SYSTEM ({})",
      texts, table.text(0, "label"), table.text(0, "percent"));
}

}  // namespace

Key key_in_array(std::string_view array, const KeyColumns& columns) {
  std::vector<std::string> values;
  for (const std::string_view value : json::elements(array))
    values.push_back(json::to_string(value));
  if (std::optional<Key> key = columns.key_from(std::move(values))) return std::move(*key);
  throw Error(Error::kTable, "the server has sent a key that cannot be read");
}

std::vector<Key> find_split_keys(CopyJobs::Job& job, const CopyTask& task) try {
  const Result found = job.query(sample_query(job, task));
  std::vector<Key> samples;
  for (int row = 0; row < found.rows(); ++row) {
    Key key = key_in_array(found.text(row, "key"), task.columns);
    if (task.range.contains(key)) samples.push_back(std::move(key));
  }
  std::ranges::sort(samples);
  std::vector<Key> keys;
  for (size_t way = 1; way < task.ways && !samples.empty(); ++way) {
    keys.push_back(samples[way * samples.size() / task.ways]);
  }
  return keys;
} catch (const Error& error) {
  if (error.kind == Error::kTransient) throw;
  return {};
}

}  // namespace wal2json::command
