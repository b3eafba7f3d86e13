#pragma once

// The benchmark's sections. Each loads its workloads, measures and prints its tables.

#include <string>
#include <vector>

#include "workload.h"

namespace wal2json::bench {

// Those of workloads.sql, and "wide-options": wide, read with the options that add the most work.
using Names = std::vector<std::string>;

// The workload that a name stands for, and the options to read it with in a format.
std::string workload_of(const std::string& name);
Options options_of(const std::string& name, int format);

void sql_section(const Bench& bench, const Names& names);
void streaming_section(const Bench& bench, const Names& names);
void publications_section(const Bench& bench, const Names& names);
void growth_section(const Bench& bench, const Names& names);
void tables_section(const Bench& bench, const Names& names);
void churn_section(const Bench& bench, const Names& names);
void huge_transaction_section(const Bench& bench, const Names& names);
void instructions_section(const Bench& bench, const Names& names);

}  // namespace wal2json::bench
