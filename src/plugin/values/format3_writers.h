#pragma once

// Chooses how format 3 writes a type: as the server's row_to_json does, except where
// json_populate_record would not read that back. Use it only while the fixed settings are in force.

#include "plugin/values/text_forms.h"
#include "wal2json/options/options.h"

namespace wal2json {

class Format3Writers {
 public:
  Format3Writers(const Options& options, TextForms& forms, ContextArena& arena,
                 Dependencies& dependencies)
      : options_(options), forms_(forms), arena_(arena), composites_(arena, dependencies) {}

  ColumnWriter for_column(Oid type);

  // Whether a column that has this base type inside an array or a composite is sent as a literal.
  static bool cannot_be_nested(Oid type) {
    return type == JSONOID || type == JSONBOID || type == INT2VECTOROID || type == OIDVECTOROID;
  }

  // Writes an array, a composite or a part of one.
  class Part;

 private:
  // Each gives null for a type that only a text literal of the whole column can carry.
  const Part* part(Oid type);
  const Part* array(Oid element);
  const Part* composite(TupleDesc descriptor);

  const ValueWriter& scalar(Oid type);

  const Options& options_;
  TextForms& forms_;
  ContextArena& arena_;
  CompositeWriters<Part> composites_;
};

}  // namespace wal2json
