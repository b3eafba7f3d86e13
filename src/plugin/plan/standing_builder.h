#pragma once

// Puts a table's Standing together while its plan is built, so that the two share their watches.

#include "plugin/server/server.h"

#include "plugin/plan/selection.h"
#include "plugin/plan/standing.h"

namespace wal2json {

class StandingBuilder {
 public:
  StandingBuilder(Relation relation, const Selection& selection, const FormatTraits& traits,
                  Dependencies& dependencies);

  // Takes each column in the reader's order. Gives what the reader is to be told of its type.
  const TypeInfo* add_column(const FormData_pg_attribute* attribute, size_t source,
                             Treatment treatment);
  void note_unshown_missing_value(int position);

  // Call it for a table that is selected, once its columns are there.
  void add_description(const Plan& plan, std::string_view definition, WriterEnvironment& writers);

  const Standing& finish(Arena& arena) const {
    return arena.make<Standing>(standing_.kept_in(arena));
  }

 private:
  Relation relation_;
  const FormatTraits& traits_;
  const Published& published_;
  Standing standing_;
  TypeDescriber types_;
  Vector<ColumnStanding> columns_;
};

}  // namespace wal2json
