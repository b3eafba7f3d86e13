// The benchmark's driver. scripts/bench checks the arguments, and runs it as:
//   benchmark SCALE REPEATS WORKLOAD,... SECTION...

#include <iostream>
#include <map>
#include <span>
#include <sstream>

#include "report.h"
#include "sections.h"

namespace wal2json::bench {
namespace {

struct Section {
  void (*run)(const Bench&, const Names&);
  int first_major;
};

// PostgreSQL 14 brought pgoutput's binary mode, and a look into another process's memory contexts.
const std::map<std::string, Section> kSections = {
    {"sql", {sql_section, 14}},
    {"streaming", {streaming_section, 14}},
    {"publications", {publications_section, 15}},
    {"churn", {churn_section, 13}},
    {"growth", {growth_section, 14}},
    {"tables", {tables_section, 14}},
    {"huge", {huge_transaction_section, 14}},
    {"instructions", {instructions_section, 13}},
};

// No result spills to disk, and no checkpoint starts in the middle of a measurement.
const Settings kSettings = {"work_mem = '16GB'", "shared_buffers = '512MB'",
                            "max_wal_size = '64GB'", "checkpoint_timeout = '1d'",
                            "synchronous_commit = off"};

Names split_at_commas(const std::string& list) {
  Names names;
  std::istringstream items(list);
  for (std::string name; std::getline(items, name, ',');) names.push_back(name);
  return names;
}

void run_sections(std::span<char*> arguments) {
  Cluster cluster(kSettings);
  const Bench bench{cluster, std::stod(arguments[0]), std::stoi(arguments[1])};
  const Names workloads = split_at_commas(arguments[2]);
  const int major = cluster.connect().server_major();
  std::cout << hardware() << "; PostgreSQL " << cluster.connect().value("SHOW server_version")
            << ". Scale " << bench.scale << ". Times are medians of " << bench.repeats
            << " interleaved runs, ± half their range.\n";
  for (const char* name : arguments.subspan(3)) {
    const Section& section = kSections.at(name);
    if (major >= section.first_major) {
      section.run(bench, workloads);
    } else {
      std::cout << "\nSKIPPED " << name << ": it needs PostgreSQL " << section.first_major << ".\n";
    }
  }
  progress("done");
}

}  // namespace
}  // namespace wal2json::bench

int main(int argc, char** argv) {
  try {
    if (argc < 5) throw std::runtime_error("run this through scripts/bench");
    wal2json::bench::run_sections({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "benchmark: " << error.what() << '\n';
    return 1;
  }
}
