#pragma once

// Reads a table's rows in an index's order. The server's own index scan would do, but it locks a
// page for each row, and lets a large table push everything else out of the shared buffers. This
// treats pages as a sequential scan does.

#include "plugin/server/server.h"

extern "C" {
#include "access/genam.h"
#include "storage/bufmgr.h"
}

namespace wal2json {

// It is allocated in the current memory context. After an error the server releases what it holds.
class IndexedRows {
 public:
  // The table must be a heap, and `snapshot` an ordinary one.
  IndexedRows(Relation table, IndexScanDesc scan, Snapshot snapshot);
  void close();

  // It is valid until the next call, and null at the end.
  HeapTuple next();

 private:
  void move_to(BlockNumber block);
  void look_at_whole_page();
  OffsetNumber find_visible(OffsetNumber first);

  Relation table_;
  IndexScanDesc scan_;
  Snapshot snapshot_;
  BufferAccessStrategy strategy_;
  HeapTupleData row_{};

  BlockNumber block_ = InvalidBlockNumber;
  ::Buffer buffer_ = InvalidBuffer;  // while it is pinned, no row moves within its page
  int rows_on_page_ = 0;             // that the index has led to since it came to this page

  // If the whole page has been looked at: for each item, the visible version of its row, or 0.
  bool knows_page_ = false;
  std::array<OffsetNumber, MaxHeapTuplesPerPage + 1> visible_{};
};

}  // namespace wal2json
