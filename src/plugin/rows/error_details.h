#pragma once

// What the pipeline is working on, so that an error can say where the trouble is and how to get
// past it. It shows only columns that are sent, and only values that are sent as they are. It
// never reads the catalog, which may be what failed.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

struct Plan;

struct ErrorDetails {
  // These two are set once, by those who know them.
  const Transaction* transaction = nullptr;  // the one that is being decoded, while its xid is set
  bool can_omit_values = false;

  // The row that is being worked on, if `change` is set.
  const Change* change = nullptr;
  const Plan* plan = nullptr;
  TupleDesc descriptor = nullptr;
  HeapTuple tuple = nullptr;  // its key is the row's

  // What earlier changes take up in the same message, if splitting it would be a remedy.
  size_t earlier_bytes = 0;

  // An error in printing the key comes to add_context too.
  mutable bool is_printing_key = false;

  void start_step() {
    change = nullptr;
    earlier_bytes = 0;
    is_printing_key = false;
  }

  [[noreturn]] void refuse_too_large() const;

  // For error_context_stack.
  static void add_context(void* details);

 private:
  const char* column_being_written() const;
  const char* key_text() const;
  const char* skip_hint_for_row() const;
  void add_position() const;
};

}  // namespace wal2json
