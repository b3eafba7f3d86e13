#pragma once

// --whole-schema: has pg_dump and pg_restore bring whatever the source has and the target lacks. So
// it can be cut short and repeated at any time.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// Throws if the programs are missing, or too old for the source.
void check_dump_programs(SourceCatalog& source);

enum class Section : uint8_t { kBeforeRows, kAfterRows };

// No transaction may be open in the target. It warns of what could not be brought.
void restore_section(Context& context, Section section, size_t jobs);

}  // namespace wal2json::command::postgres
