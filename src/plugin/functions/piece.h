#pragma once

// A snapshot of only a piece of a table: the rows from some key on, in the key's order, until a
// size or a time is reached. The options that ask for one are in docs/plugin/copying.md.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "wal2json/json/buffer.h"
#include "wal2json/options/options.h"

extern "C" {
#include "access/genam.h"
}

namespace wal2json {

// It is allocated in the current memory context.
struct PieceRequest {
  // Takes its own options out of the list. Gives null if there are none.
  static const PieceRequest* take_from(List** options);

  size_t size = 0;
  const char* key = nullptr;  // the key's name that an earlier piece gave, which must still hold
  List* start = NIL;          // the values of that key's columns, as text
  bool includes_start = false;
  List* end = NIL;
  bool waits_for_writers = true;

  // To ask for one row: the names of its key's columns, and their values as text.
  List* columns = NIL;
  List* values = NIL;
};

// Whether the table is so small that it need not be cut.
bool fits_in_piece(Relation table, const PieceRequest& request);

// The index by which a table can be cut: that of the key which its changes are sent with, if a
// consumer can tell the order of two such keys from their text.
class PieceKey {
 public:
  // Gives null if there is none. The table must be locked.
  static PieceKey* find(Relation table, const Plan& plan, const Options& options);

  // For a request for one row, which any key that is sent as it is can serve. Otherwise it raises
  // an error.
  static PieceKey* find_for_one_row(Relation table, const Plan& plan);

  explicit PieceKey(Relation index) : index_(index) {}
  void close() { index_close(index_, AccessShareLock); }

  // It is another for any other columns, names or types.
  const char* name() const;

  // ,"key":"NAME","columns":[{"name":...,"order":...}]
  void put_description(Buffer& out) const;

  // The key of a row, as a JSON array of texts.
  void put_values(Buffer& out, HeapTuple row, TupleDesc descriptor) const;

  IndexScanDesc begin_scan(Relation table, Snapshot snapshot, const PieceRequest& request) const;

 private:
  int width() const { return IndexRelationGetNumberOfKeyAttributes(index_); }
  AttrNumber column_at(int place) const { return (&index_->rd_index->indkey.values[0])[place]; }
  const char* name_at(int place) const;
  Oid type_at(int place) const;
  bool is_ordered_plainly(int place, const Options& options) const;
  Datum value_from(int place, const void* text) const;
  void set_comparison(ScanKey key, int place, StrategyNumber strategy, const void* text) const;
  void set_bound(ScanKey key, StrategyNumber strategy, const List* values) const;

  Relation index_;
};

}  // namespace wal2json
