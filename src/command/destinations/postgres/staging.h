#pragma once

// A second copy fills a table of its own in the schema wal2json. Only when that is whole does the
// real table take its rows, in one transaction, so that no reader sees it empty or half filled.

#include "command/destinations/postgres/mapping.h"

namespace wal2json::command::postgres {

// These two do nothing if it is already so.
void create_staging(Context& context, const Mapping& real);
void drop_staging(Context& context, Oid table);

// How rows go into it.
Mapping staging_of(const Mapping& real);

// SQL that holds for a row t of the real table which merge_staging() will not recognize.
std::string lacks_successor(const Mapping& real);

// Changes only the rows that differ, and keeps what their extra columns have.
void merge_staging(Context& context, const Mapping& real);

}  // namespace wal2json::command::postgres
