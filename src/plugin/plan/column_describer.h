#pragma once

// Finds what the format shows of a column, such as its type's name and its default, and picks its
// writer. It is asked only about columns that are sent, and watches every name that it prints.

#include "plugin/server/server.h"

#include "plugin/plan/plan_tools.h"
#include "plugin/server/dependencies.h"
#include "plugin/values/format3_writers.h"
#include "plugin/values/text_forms.h"
#include "wal2json/format/table.h"

namespace wal2json {

class ColumnDescriber {
 public:
  ColumnDescriber(const PlanTools& tools, ContextArena& arena, Dependencies& dependencies)
      : ColumnDescriber(tools, arena, dependencies, &tools.printed_texts) {}

  Column describe(Relation relation, const FormData_pg_attribute* attribute,
                  const TypeInfo* type_info);

  // As a column of type text that has no default and is not generated.
  Column describe_hashed(Relation relation, const FormData_pg_attribute* attribute);

  // What rows older than the column hold, if `table` stores such a value for it.
  std::optional<Value> missing_value(Oid table, const FormData_pg_attribute* attribute);

 private:
  // A printed text gives its dependencies only to the plan that is being built. So a describer that
  // works for something else takes none.
  ColumnDescriber(const PlanTools& tools, ContextArena& arena, Dependencies& dependencies,
                  PrintedTexts* printed_texts);

  ColumnType type_of(Oid type, int32 modifier);
  ColumnType describe_type(Oid oid, int32 modifier);
  void name_type(ColumnType& type, int32 modifier);
  std::string_view type_name(Oid type, int32 modifier);
  std::optional<std::string_view> default_expression(Relation relation,
                                                     const FormData_pg_attribute* attribute);
  std::string_view print_default(const FormData_pg_attribute* attribute, const char* tree);
  void depend_on_names_in_default(const FormData_pg_attribute* attribute);

  const PlanTools& tools_;
  const FormatTraits& traits_;
  ContextArena& arena_;
  Dependencies& dependencies_;
  PrintedTexts* printed_texts_;
  TextForms forms_;
  Format3Writers format3_writers_;
};

}  // namespace wal2json
