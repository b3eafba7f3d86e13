#pragma once

// Chooses how formats 1 and 2 write a type, which is byte for byte as the original wal2json does:
// numbers and booleans as such, bytea as bare hex, and all else, domains included, as a string of
// its text.

#include "plugin/values/text_forms.h"
#include "wal2json/options/options.h"

namespace wal2json {

const ValueWriter& classic_writer(Oid type, const Options& options, TextForms& forms, Arena& arena);

}  // namespace wal2json
