#pragma once

// Hints for error context callbacks. An error that a table or a row causes comes again on each
// attempt and blocks the slot, so its hint names the option that skips the cause. None of this
// reads the catalog.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

struct Failure {
  bool has_hint;
};

// The error that is being reported. It is empty for a lower level, such as a warning, and for an
// error that no table or row causes, such as a cancel or a lost connection.
std::optional<Failure> current_failure();

// Calls name_for_notice(), so it is not for use while an error is reported.
TableName table_for_notice(const TableName& name);

// The table's name, quoted as an entry of filter-tables.
const char* list_entry(const TableName& name);

// A hint to leave the table out with filter-tables. `narrower` is empty, or options that leave out
// less, each followed by " or ".
const char* skip_hint(const TableName& sent_name, const char* narrower = "");

}  // namespace wal2json
