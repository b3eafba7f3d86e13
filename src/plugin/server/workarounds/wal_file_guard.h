#pragma once

// Closes the WAL file that a failed call leaves open.
//
// Fault: after an error in one of the SQL functions, the server keeps that file for the life of the
// connection. A consumer that tries again would run out of descriptors, and keep removed files on
// the disk.
// Majors: all.
// Test: test/server/robustness/test_faults.py.

#include "plugin/server/server.h"

#include "plugin/server/memory.h"

namespace wal2json {

class WalFileGuard {
 public:
  // `memory` is a child of the context that holds the WAL reader, and so goes before it.
  WalFileGuard(XLogReaderState* reader, MemoryContext memory) : reader_(reader) {
    at_reset_of(memory, close_file, this);
  }

  // After an orderly shutdown the server closes the file itself, and frees the WAL reader.
  void dismiss() { reader_ = nullptr; }

 private:
  static void close_file(void* guard) {
    XLogReaderState* reader = static_cast<WalFileGuard*>(guard)->reader_;
    if (reader != nullptr && reader->seg.ws_file >= 0) reader->routine.segment_close(reader);
  }

  XLogReaderState* reader_;
};

}  // namespace wal2json
