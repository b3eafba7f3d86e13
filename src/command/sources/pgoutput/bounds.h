#pragma once

// Which of a root's rows a partition holds. The server's own function for that takes locks.

#include "command/sources/pgoutput/catalog.h"

namespace wal2json::command::pgoutput {

// A bound is made of values of the columns that the ancestors are partitioned by.
bool may_show_bound(const Catalog& catalog, const Facts& partition);

// An SQL expression that is true of just its rows, among those of the table that it is sent as.
// There is none for a default or a hash partition, whose range depends on its siblings.
std::optional<std::string> condition_of(const Catalog& catalog, const Facts& partition);

}  // namespace wal2json::command::pgoutput
