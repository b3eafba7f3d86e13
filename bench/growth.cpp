// How time and memory grow with the number of rows and of tables.

#include <cmath>

#include "measure.h"
#include "sections.h"
#include "support/text.h"

namespace wal2json::bench {
namespace {

constexpr int kRowsInEachTable = 20;  // as in load_tables

void add_growth(Table& table, const Bench& bench, const std::string& name, const Readers& readers) {
  for (const int factor : {1, 10}) {
    const int rows = factor * bench.usual_rows(name);
    Workload workload(bench.cluster, name, rows, name == "toast" ? prepare(name, rows) : "");
    const double floor =
        measure_memory(bench.cluster, workload, {"floor", "floor", {}}).peak_resident;
    // A run ten times as long evens out its own noise.
    const int repeats = factor == 1 ? bench.repeats : (bench.repeats + 1) / 2;
    for (const Result& result : time_sql(workload, readers, repeats)) {
      const Memory memory = measure_memory(bench.cluster, workload, result.reader);
      table.add({name, grouped(rows), result.reader.name, milliseconds(result.seconds),
                 result.nanoseconds_for_each(rows), memory.held > 0 ? bytes(memory.held) : "",
                 bytes(memory.peak_resident - floor)});
    }
  }
}

// Selects none of the workload's tables, so that every row is filtered out.
Reader listing(Reader reader, int entries) {
  std::vector<std::string> tables;
  for (int i = 1; i <= entries; ++i) tables.push_back("public.tenant_" + std::to_string(i) + "_v2");
  reader.options.push_back({"add-tables", join(tables, ",")});
  reader.name += ", " + grouped(entries);
  return reader;
}

void print_filtered_rows(const Bench& bench, Workload& workload, int tables) {
  Table table("Rows of " + grouped(tables) + " tables, all left out by add-tables, through SQL.",
              {"Plugin, entries in add-tables", "CPU ms", "ns a row"});
  const int many = tables / 2;
  Results results =
      time_sql(workload, {listing(ours(2), 1), listing(ours(2), many), listing(debians(2), 1)},
               bench.repeats);
  // Once is enough for what takes this long.
  results.push_back(time_sql(workload, {listing(debians(2), many)}, 1).front());
  for (const Result& result : results) {
    table.add({result.reader.name, milliseconds(result.seconds),
               result.nanoseconds_for_each(tables * kRowsInEachTable)});
  }
  table.print();
}

void print_memory_for_tables(const Bench& bench, Workload& workload, int tables) {
  Table table("The plugin's memory with " + grouped(tables) + " tables of 20 columns.",
              {"Plugin", "After rows of each", "For each table", "After all are dropped"});
  std::vector<std::pair<Reader, double>> in_use;
  // In chunks, so that no buffer for a whole transaction is counted.
  for (const Reader& reader : {ours(1, {{"write-in-chunks", "1"}}), ours(2), ours(3)}) {
    in_use.emplace_back(reader, measure_memory(bench.cluster, workload, reader).held);
  }
  progress("tables: dropping");
  workload.write("CALL for_each_table(" + std::to_string(tables) + ", 'DROP TABLE %I')");
  workload.write("INSERT INTO accounts VALUES (0, 0)");
  for (const auto& [reader, held] : in_use) {
    table.add({reader.name, bytes(held), bytes(held / tables),
               bytes(measure_memory(bench.cluster, workload, reader).held)});
  }
  table.print();
}

}  // namespace

void growth_section(const Bench& bench, const Names&) {
  Table table(
      "Growth with rows: CPU time through SQL; in a walsender, what the plugin holds at the end, "
      "and peak resident memory above that of a plugin that sends nothing. The toast workload is "
      "one transaction, which format 1 holds whole.",
      {"Workload", "Rows", "Plugin", "CPU ms", "ns a row", "Held", "Peak above the floor"});
  add_growth(table, bench, "narrow", {ours(1), ours(2), ours(3)});
  add_growth(table, bench, "wide", {ours(2)});
  add_growth(table, bench, "toast", {ours(1), ours(2), debians(1)});
  table.print();
}

void tables_section(const Bench& bench, const Names&) {
  const int tables = 2 * static_cast<int>(std::ceil(5000 * bench.scale));
  progress("tables: creating " + grouped(tables));
  Workload workload(bench.cluster, "tables", tables, prepare("tables", tables));
  print_filtered_rows(bench, workload, tables);
  print_memory_for_tables(bench, workload, tables);
}

}  // namespace wal2json::bench
