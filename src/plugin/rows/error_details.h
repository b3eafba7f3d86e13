#pragma once

// What the pipeline is working on, so that an error can say where the trouble is. It never reads
// the catalog, which may be what failed, and it names only columns that are sent.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

struct Plan;

struct ErrorDetails {
  // The row that is being written, if `change` is set.
  TupleDesc descriptor = nullptr;
  const Plan* plan = nullptr;
  const Change* change = nullptr;

  // What earlier changes take up in the same message, if splitting it would be a remedy.
  size_t earlier_bytes = 0;

  [[noreturn]] void refuse_too_large() const;

  // For error_context_stack.
  static void add_context(void* details);

 private:
  const char* column_being_written() const;
};

}  // namespace wal2json
