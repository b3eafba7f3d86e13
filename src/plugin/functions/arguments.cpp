#include "plugin/functions/arguments.h"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace wal2json {

List* option_list(FunctionCallInfo fcinfo, int argument) {
  if (PG_ARGISNULL(argument) || array_contains_nulls(PG_GETARG_ARRAYTYPE_P(argument))) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("options must not be null"));
  }
  Datum* words = nullptr;
  int count = 0;
  deconstruct_array(PG_GETARG_ARRAYTYPE_P(argument), TEXTOID, -1, false, TYPALIGN_INT, &words,
                    nullptr, &count);
  if (count % 2 != 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("options must come in pairs of a name and a value"),
            errhint("Write them as for the slot functions: 'format-version', '3'."));
  }
  List* options = NIL;
  for (int index = 0; index < count; index += 2) {
    options = with_option(options, TextDatumGetCString(words[index]),
                          TextDatumGetCString(words[index + 1]));
  }
  return options;
}

List* with_option(List* options, const char* name, const char* value) {
  auto* node = reinterpret_cast<Node*>(makeString(pstrdup(value)));
  return lappend(options, makeDefElem(pstrdup(name), node, -1));
}

}  // namespace wal2json
