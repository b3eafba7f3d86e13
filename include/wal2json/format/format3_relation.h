#pragma once

// The body of format 3's R record. It depends on the table alone, so that equal bodies mean that
// nothing has changed.

#include "wal2json/format/table.h"
#include "wal2json/json/buffer.h"

namespace wal2json {

enum class MissingValues : bool { kLeftOut, kShown };

// Writes the fields of an R record that follow the table's OID, each with a comma before it.
void put_relation_fields(Buffer& out, const Table& table, MissingValues missing_values);

}  // namespace wal2json
