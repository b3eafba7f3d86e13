#pragma once

// Every format 3 record that a test reads, through a Slot or a ReplicationClient, is held against
// docs/format-3.schema.json. Starting Python takes a while, so that is done once, after the last
// test; a complaint names the test.

#include <string_view>

#include "support/connection.h"
#include "support/slot.h"

namespace wal2json::test {

// For a test program's main(). Without it, as in a benchmark, nothing is kept.
void enable_schema_check();

// Whether these options give format 3, in an encoding in which every ASCII byte is ASCII.
bool is_checked_against_schema(const Options& options, const Connection& connection);

void keep_for_schema_check(std::string_view message);

}  // namespace wal2json::test
