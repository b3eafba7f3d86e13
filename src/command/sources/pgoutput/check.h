#pragma once

// Finds mistakes in the options and the server's setup, as wal2json_check does where there is one.

#include "command/sources/common/server_checks.h"
#include "command/sources/pgoutput/context.h"

namespace wal2json::command::pgoutput {

// Each needs a look at the catalog. They have `tell` print their findings, and count the errors.
int check_setup(Context& context, Tell tell);
int check_list_entries(Context& context, Tell tell);

// Of what the options select and pgoutput cannot send. That is a part of check_setup().
void warn_of_unsent_data(Context& context, Tell tell);

// The selected tables that hold rows, and whose copies would fail.
std::vector<UnreadableTable> find_unreadable(Context& context);

}  // namespace wal2json::command::pgoutput
