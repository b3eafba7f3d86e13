// Instruction counts, which show steps too small for a clock on a noisy machine.

#include <filesystem>

#include "report.h"
#include "sections.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"

namespace wal2json::bench {
namespace {

// Under callgrind a row takes some fifty times as long.
constexpr double kShare = 0.2;

double count_instructions(const Cluster& cluster, const Workload& workload, const Reader& reader,
                          const std::filesystem::path& profile) {
  progress("writing " + profile.string());
  run({source_dir() / "bench/callgrind", cluster.folder(), workload.database().name(),
       "SELECT count(*) FROM " + workload.peek(reader), profile});
  const std::string text = read_file(profile);
  constexpr std::string_view kTotals = "\ntotals:";
  return std::stod(text.substr(text.rfind(kTotals) + kTotals.size()));
}

}  // namespace

void instructions_section(const Bench& bench, const Names& names) {
  Table table("Instructions for each row through SQL, counted by callgrind.",
              {"Workload", "Format 1", "Format 2", "Format 3", "pgoutput", "Floor"});
  const Bench smaller = bench.scaled(kShare);
  for (const std::string& name : names) {
    Workload workload(bench.cluster, workload_of(name), smaller.usual_rows(workload_of(name)));
    const auto our = [&](int format) { return ours(format, options_of(name, format)); };
    const std::vector<std::pair<std::string, Reader>> readers = {{"format1", our(1)},
                                                                 {"format2", our(2)},
                                                                 {"format3", our(3)},
                                                                 {"pgoutput", pgoutput()},
                                                                 {"floor", workload.floor(our(2))}};
    Table::Row row = {name};
    bench.cluster.stop();
    for (const auto& [label, reader] : readers) {
      const auto profile = library_dir() / join({"callgrind", name, label}, ".");
      row.push_back(
          grouped(count_instructions(bench.cluster, workload, reader, profile) / workload.rows()));
    }
    bench.cluster.start();
    table.add(row);
  }
  table.print();
}

}  // namespace wal2json::bench
