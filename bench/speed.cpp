// Our speed beside that of the other plugins.

#include <algorithm>
#include <stdexcept>

#include "measure.h"
#include "sections.h"

namespace wal2json::bench {
namespace {

const std::string kWithOptions = "wide-options";

const Result& result_of(const Results& results, const std::string& reader) {
  return *std::ranges::find(results, reader, [](const Result& one) { return one.reader.name; });
}

// Format 1 is held against wal2json's format 1, and all else against its format 2.
std::string gain(const Results& results, const Result& result) {
  const Reader baseline = debians(result.reader.name.ends_with("format 1") ? 1 : 2);
  return times_faster(result.seconds, result_of(results, baseline.name).seconds);
}

Reader batched(int format) {
  Reader reader = ours(format, {{"batch-size", "65536"}});
  reader.name += ", batch-size 64 kB";
  return reader;
}

// Our formats 2 and 3 have the action's letter at byte 11, and pgoutput at byte 0.
std::string rows_sent(Workload& workload, const Reader& reader) {
  return workload.connection().value(
      "SELECT count(*) FROM " + workload.peek(reader) + " WHERE chr(get_byte(data, " +
      (reader.plugin == kOurs ? "11" : "0") + ")) IN ('I', 'U', 'D')");
}

}  // namespace

std::string workload_of(const std::string& name) {
  return name == kWithOptions ? "wide" : name;
}

Options options_of(const std::string& name, int format) {
  if (name != kWithOptions) return {};
  Options options = {{"include-lsn", "1"}, {"include-timestamp", "1"}, {"include-xids", "1"}};
  // Format 3 has these in its R records.
  if (format < 3) options.insert(options.end(), {{"include-pk", "1"}, {"include-default", "1"}});
  return options;
}

void sql_section(const Bench& bench, const Names& names) {
  Table summary(
      "SQL interface: times faster than wal2json, by the backend's CPU time. Format 1 is held "
      "against its format 1, and all else against its format 2.",
      {"Workload", "Format 1", "Format 2", "Format 3", "pgoutput", "pgoutput, binary",
       "test_decoding", "Floor"});
  Table details("SQL interface, in full.",
                {"Workload", "Plugin", "CPU ms", "ns a row", "Times faster", "Output bytes a row"});
  for (const std::string& name : names) {
    Workload workload(bench.cluster, workload_of(name), bench.usual_rows(workload_of(name)));
    const auto our = [&](int format) { return ours(format, options_of(name, format)); };
    const auto their = [&](int format) { return debians(format, options_of(name, format)); };
    for (const int format : {1, 2}) workload.require_same_output(our(format), their(format));

    const Results results = time_sql(workload,
                                     {our(1), our(2), our(3), pgoutput(), binary_pgoutput(),
                                      test_decoding(), workload.floor(our(2)), their(1), their(2)},
                                     bench.repeats);
    Table::Row gains = {name};
    for (const Result& result : results) {
      if (result.reader.plugin != kDebians) gains.push_back(gain(results, result));
      details.add({name, result.reader.name, milliseconds(result.seconds),
                   result.nanoseconds_for_each(workload.rows()), gain(results, result),
                   grouped(result.output_bytes / workload.rows())});
    }
    summary.add(gains);
  }
  summary.print();
  details.print();
}

void streaming_section(const Bench& bench, const Names& names) {
  Table table(
      "Streaming: wall time of pg_recvlogical, which writes to /dev/null, and the walsender's "
      "peak resident memory.",
      {"Workload", "Plugin", "ms", "Times faster", "Peak memory"});
  for (const std::string& name : names) {
    if (name == kWithOptions) continue;
    Workload workload(bench.cluster, name, bench.scaled(0.5).usual_rows(name));
    const Results results =
        time_pg_recvlogical(workload,
                            {ours(2), batched(2), batched(3), pgoutput(), test_decoding(),
                             workload.floor(ours(2)), debians(2)},
                            bench.repeats);
    for (const Result& result : results) {
      table.add({name, result.reader.name, milliseconds(result.seconds), gain(results, result),
                 bytes(measure_memory(bench.cluster, workload, result.reader).peak_resident)});
    }
  }
  table.print();
}

void publications_section(const Bench& bench, const Names&) {
  Table table("Publications on the wide workload: the backend's CPU time through SQL.",
              {"Publication", "Plugin", "CPU ms", "Times faster than pgoutput"});
  Workload workload(bench.cluster, "wide", bench.scaled(2).usual_rows("wide"), R"(
      CREATE PUBLICATION row_filter FOR TABLE orders WHERE (id % 10 = 0);
      CREATE PUBLICATION column_list FOR TABLE orders (id, status, total, email, updated_at))");
  for (const std::string publication : {"row_filter", "column_list"}) {
    const Options options = {{"publication-names", publication}};
    const Readers readers = {ours(2, options), ours(3, options), pgoutput(publication)};
    if (rows_sent(workload, readers.front()) != rows_sent(workload, readers.back())) {
      throw std::runtime_error(publication + ": we send other rows than pgoutput does");
    }
    const Results results = time_sql(workload, readers, bench.repeats);
    for (const Result& result : results) {
      table.add({publication, result.reader.name, milliseconds(result.seconds),
                 times_faster(result.seconds, results.back().seconds)});
    }
  }
  table.print();
}

void churn_section(const Bench& bench, const Names&) {
  Table table("Updates of the wide table, with a new temporary table for every 50, through SQL.",
              {"Plugin", "CPU ms", "Times faster"});
  const int rows = bench.usual_rows("churn");
  Workload workload(bench.cluster, "churn", rows, prepare("churn", rows));
  workload.require_same_output(ours(2), debians(2));
  const Results results = time_sql(
      workload, {ours(2), ours(3), pgoutput(), workload.floor(ours(2)), debians(2)}, bench.repeats);
  for (const Result& result : results) {
    table.add({result.reader.name, milliseconds(result.seconds), gain(results, result)});
  }
  table.print();
}

}  // namespace wal2json::bench
