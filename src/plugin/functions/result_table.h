#pragma once

// The result of a function that returns a table, all of it at once.

#include "plugin/server/server.h"

extern "C" {
#include "funcapi.h"
}

namespace wal2json {

// An empty Field is SQL NULL.
using Field = std::optional<Datum>;

class ResultTable {
 public:
  explicit ResultTable(FunctionCallInfo fcinfo);

  void add(std::initializer_list<Field> row);

 private:
  ReturnSetInfo* result_;
};

inline Field text_field(std::string_view text) {
  return PointerGetDatum(cstring_to_text_with_len(text.data(), static_cast<int>(text.size())));
}

}  // namespace wal2json
