#pragma once

// Formats 1 and 2 have no records about a table as a whole. They carry format 3's inside logical
// messages, and can make a consumer discard a table's rows only by truncating it.

#include <string>
#include <string_view>

#include "command/model/source.h"

namespace wal2json::command {

// Whether a line of format 1 or 2 has a message with the prefix wal2json.schema.
bool has_schema_message(std::string_view text);

// A line that carries such a record, outside any transaction.
std::string make_schema_message(int format_version, std::string_view record);

// The server sends a document of format 1 with its transaction's first position, as it does for the
// original wal2json. This gives the batch the end position from the member "nextlsn" instead, and
// takes that member out unless the user has asked for it.
void take_end_of_document(Batch& batch, bool keeps_member);

// `marker` is a snapshot's first line.
std::string token_in_marker(std::string_view marker);

// A line that truncates a table, with the marker's fields where a transaction's would be.
std::string make_truncate(std::string_view marker, std::string_view json_name);

// A column's value in the old or the new row of a change, as JSON. It is empty if that lacks it.
std::string_view classic_value_in(std::string_view row, int format_version, bool is_old,
                                  std::string_view json_name);

}  // namespace wal2json::command
