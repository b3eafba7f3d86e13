#pragma once

// Copies the tables whose copies are due. That is done while the slot is not being read, and each
// copy is committed with its token, so the stream that follows has only what the copies lack.

#include "command/engine/writer.h"

namespace wal2json::command {

// Thrown to have the destination recovered, which takes the copy back. The table is then set aside.
struct FailedCopy {
  Oid table;
  TableName name;
  Error error;
};

void backfill(const Pipeline& pipeline, Writer& writer);

}  // namespace wal2json::command
