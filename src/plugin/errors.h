#pragma once

#include "plugin/server.h"

#include "wal2json/format/events.h"
#include "wal2json/options/options.h"

namespace wal2json {

struct Plan;

// What the current callback is working on, so that an error can say where the trouble is.
struct Activity {
  Relation relation = nullptr;
  const Plan* plan = nullptr;
  const Change* change = nullptr;
  size_t earlier_bytes = 0;  // of other changes in the same message

  [[noreturn]] void refuse_too_large() const;

  // For error_context_stack.
  static void add_error_context(void* activity);

 private:
  const char* column_being_written() const;
};

// Applies missing-identity, and returns whether the change is still to be sent.
bool admit_without_identity(const Options& options, Action action, const Plan& plan);

}  // namespace wal2json
