#pragma once

// A Delta table as readers see it, for `verify`.

#include "command/model/inspection.h"
#include "command/store/journal.h"

namespace wal2json::command::delta {

std::unique_ptr<TableView> view_table(Store& store, Journal& journal, Oid table);

}  // namespace wal2json::command::delta
