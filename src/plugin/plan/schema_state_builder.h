#pragma once

// Puts a table's SchemaState together while its plan is built, so that the two share their watches.

#include "plugin/server/server.h"

#include "plugin/plan/schema_state.h"
#include "plugin/plan/selection.h"

namespace wal2json {

class SchemaStateBuilder {
 public:
  SchemaStateBuilder(Relation relation, const Selection& selection, const FormatTraits& traits,
                     Dependencies& dependencies);

  // Call it for each column, in the order in which they are sent. `source` is the column's place in
  // a tuple. Returns what the consumer is to be told of its type.
  const TypeInfo* add_column(const FormData_pg_attribute* attribute, size_t source,
                             Treatment treatment);
  void note_unshown_missing_value(int position);

  // Call it for a table that is selected, once its columns are there.
  void add_description(const Plan& plan, std::string_view definition, const Options& options,
                       WriterEnvironment& writers);

  const SchemaState& finish(Arena& arena) const {
    return arena.make<SchemaState>(state_.copy_to(arena));
  }

 private:
  Relation relation_;
  const FormatTraits& traits_;
  const Published& published_;
  SchemaState state_;
  TypeDescriber types_;
  Vector<ColumnState> columns_;
};

}  // namespace wal2json
