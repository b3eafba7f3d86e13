#pragma once

// Reads the options that are lists. Each parser throws OptionError for an entry that it cannot
// read, and adds to `warnings` for one that it can read but that cannot be what the user meant.

#include <string>
#include <vector>

#include "wal2json/options/options.h"

namespace wal2json {

ActionSet parse_actions(const Argument& argument);
std::vector<std::string> parse_publications(const Argument& argument);

void add_tables(PatternSet& tables, Options& options, const Argument& argument,
                const ServerSyntax& syntax);
void add_columns(PatternSet& columns, Options& options, const Argument& argument,
                 const ServerSyntax& syntax);
void add_pins(std::vector<GivenPin>& pins, const Argument& argument);
void add_snapshots(Snapshots& snapshots, const Argument& argument);
void add_prefixes(StringSet& prefixes, const Argument& argument);
void add_origins(Filters& filters, const Argument& argument, std::vector<Notice>& warnings);

}  // namespace wal2json
