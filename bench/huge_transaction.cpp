// One huge transaction, with a consumer that reads while it is written.

#include <future>

#include "measure.h"
#include "sections.h"
#include "support/memory.h"

namespace wal2json::bench {
namespace {

// The server reports a slot's statistics a moment after the work.
double spilled_bytes(Connection& connection, const std::string& slot) {
  Rows statistics;
  wait_until("the slot's statistics", [&] {
    statistics = connection.query(
        "SELECT spill_bytes FROM pg_stat_replication_slots WHERE slot_name = $1 AND total_txns > 0",
        {slot});
    return !statistics.empty();
  });
  return std::stod(statistics[0][0].value());
}

Table::Row measure(const Bench& bench, int rows, const std::string& stream_changes) {
  Workload workload(bench.cluster, "narrow", 0);
  progress("one transaction of " + grouped(rows) + " rows, stream-changes " + stream_changes);
  Connection& writer = workload.connection();
  Stream stream(workload, ours(3, {{"batch-size", "65536"}, {"stream-changes", stream_changes}}));
  auto last_record = std::async(std::launch::async, [&] {
    stream.read_to_commit();
    return Clock::now();
  });
  writer.exec("BEGIN; SET LOCAL synchronous_commit = on");
  writer.exec(
      "INSERT INTO accounts SELECT g, g % 97, g * 7 % 100000, '' FROM generate_series(1, $1) g",
      {std::to_string(rows)});
  const auto commit = Clock::now();
  writer.exec("COMMIT");
  const std::chrono::duration<double, std::milli> delay = last_record.get() - commit;

  Table::Row row = {grouped(rows), stream_changes, bytes(spilled_bytes(writer, stream.slot())),
                    grouped(delay.count()),
                    bytes(static_cast<double>(plugin_memory(bench.cluster, stream.walsender())))};
  stream.close();
  return row;
}

}  // namespace

void huge_transaction_section(const Bench& bench, const Names&) {
  Table table(
      "One transaction of narrow rows, committed as soon as they are written, in format 3 with "
      "batch-size 64 kB and the default logical_decoding_work_mem. Each is one run.",
      {"Rows", "stream-changes", "Spilled", "ms from COMMIT to the last record", "Plugin memory"});
  table.add(measure(bench, bench.rows(500'000), "on"));
  table.add(measure(bench, bench.rows(5'000'000), "on"));
  table.add(measure(bench, bench.rows(5'000'000), "off"));
  table.print();
}

}  // namespace wal2json::bench
