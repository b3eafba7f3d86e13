#pragma once

// Finds what would go wrong with a target, before anything is written there.

#include "command/destinations/postgres/source_catalog.h"
#include "command/destinations/postgres/target.h"

namespace wal2json::command::postgres {

// Throws if the target is the source, or cannot take what the settings ask for.
void refuse_unfit_target(Target& target, SourceCatalog& source, const PostgresSettings& settings);

// Has `tell` warn of what the source holds and no copy has.
void warn_of_uncopied_data(SourceCatalog& source, decltype(report) tell);

// Whether the role could keep the target's triggers from firing. It counts the errors.
int check_triggers(Target& target, decltype(report) tell);

}  // namespace wal2json::command::postgres
