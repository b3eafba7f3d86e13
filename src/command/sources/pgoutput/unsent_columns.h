#pragma once

// Before PostgreSQL 18, pgoutput does not send generated columns.

#include "command/sources/pgoutput/context.h"

namespace wal2json::command::pgoutput {

// The names of those that the options select, and whose inputs are all sent as they are.
std::vector<std::string> computable_columns(const Context& context, const Facts& table);

// As the latest look has them.
UnsentColumns describe_unsent_columns(const Context& context, Oid table);

}  // namespace wal2json::command::pgoutput
