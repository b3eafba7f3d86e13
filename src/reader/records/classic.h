#pragma once

// Formats 1 and 2 have no records about a table as a whole. They carry format 3's inside logical
// messages, and can make a consumer discard a table's rows only by truncating it.

#include <string>
#include <string_view>
#include <vector>

#include "reader/records/records.h"

namespace wal2json::reader {

// The R, "stale" and "gone" records that a message or a document carries.
std::vector<std::string> schema_records_in(const Record& record);

// A line that carries such a record, outside any transaction.
std::string make_schema_message(int format_version, std::string_view record);

// `marker` is a snapshot's first line.
std::string token_in_marker(std::string_view marker);

// A line that truncates a table, with the marker's fields where a transaction's would be.
std::string make_truncate(std::string_view marker, std::string_view table_fields);

}  // namespace wal2json::reader
