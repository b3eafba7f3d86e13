#pragma once

// Tells the SQL functions that return bytea from those that return text.
//
// Fault: a plugin is not told whether it was called by pg_logical_slot_get_changes or by its
// `_binary_` twin, though the server converts only the result of the first for the client. Both
// keep that in a private struct, which they attach after the startup callback.
// Majors: all.
// Test: test/server/formats/test_utf8_only.py.

#include "plugin/server/server.h"

namespace wal2json {

inline bool returns_bytea(const LogicalDecodingContext* context) {
  struct DecodingOutputState {  // its start, as in logicalfuncs.c
    void* tuple_store;
    TupleDesc descriptor;
    bool binary_output;
  };
  const auto* state = static_cast<const DecodingOutputState*>(context->output_writer_private);
  return state != nullptr && state->binary_output;
}

}  // namespace wal2json
