#pragma once

#include "plugin/server.h"

#include "plugin/invalidation.h"
#include "plugin/values/format3_writers.h"
#include "plugin/values/text_forms.h"
#include "wal2json/format/table.h"
#include "wal2json/options/options.h"

namespace wal2json {

// Says what the chosen format and options tell about each column of one table, and picks its
// writer.
class ColumnDescriber {
 public:
  ColumnDescriber(const Options& options, WriterEnvironment& environment, ContextArena& arena,
                  Dependencies& dependencies);

  Column describe(Relation relation, const FormData_pg_attribute* attribute);

  // What rows older than the column hold, if `table` stores such a value for it.
  std::optional<Value> missing_value(Oid table, const FormData_pg_attribute* attribute);

 private:
  void set_classic_type(Column& column, const FormData_pg_attribute* attribute);
  std::string_view type_name(Oid type, int32 modifier);
  std::optional<std::string_view> default_expression(Relation relation,
                                                     const FormData_pg_attribute* attribute);
  void depend_on_names_in_defaults(Oid table);

  const Options& options_;
  ContextArena& arena_;
  Dependencies& dependencies_;
  TextForms forms_;
  Format3Writers format3_writers_;
  bool has_defaults_ = false;
};

}  // namespace wal2json
