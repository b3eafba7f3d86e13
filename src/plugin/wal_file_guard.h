#pragma once

#include "plugin/server.h"

#include "plugin/memory.h"

namespace wal2json {

// An error in one of the SQL functions leaves the server's WAL file open for the life of the
// connection. A consumer that tries again would run out of descriptors, and keep removed files on
// the disk, so we close it.
class WalFileGuard {
 public:
  // `memory` is a child of the context that holds the reader, and so goes before it.
  WalFileGuard(XLogReaderState* reader, MemoryContext memory) : reader_(reader) {
    at_reset_of(memory, close_file, this);
  }

  // After an orderly shutdown the server closes the file itself, and frees the reader.
  void dismiss() { reader_ = nullptr; }

 private:
  static void close_file(void* guard) {
    XLogReaderState* reader = static_cast<WalFileGuard*>(guard)->reader_;
    if (reader != nullptr && reader->seg.ws_file >= 0) reader->routine.segment_close(reader);
  }

  XLogReaderState* reader_;
};

}  // namespace wal2json
