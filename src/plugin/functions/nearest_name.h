#pragma once

// Finds the table or column that an entry which matches nothing was probably meant to name.

#include "plugin/server/server.h"

#include "wal2json/filter/name_patterns.h"
#include "wal2json/format/events.h"

namespace wal2json {

struct Candidate {
  Oid table;
  TableName name;
};

// The names of `typed` are the last ones of a table's two, or of a column's three. The result is an
// entry for the same list, or null if there is no candidate.
const char* nearest_name(const QualifiedPattern& typed, bool is_of_column,
                         std::span<const Candidate> candidates, CharacterLength character_length);

// Whether `typed`, which has all its names, would match if the whole ones were in another case.
bool matches_ignoring_case(const QualifiedPattern& typed, std::span<const Candidate> candidates,
                           CharacterLength character_length);

}  // namespace wal2json
