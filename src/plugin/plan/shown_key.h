#pragma once

// The key by which an error names a row. Printing it reads no catalog, since the error may have
// left the server holding a page's lock, or in the middle of reading one.

#include "plugin/server/server.h"

#include "plugin/server/memory.h"

namespace wal2json {

struct Plan;

class ShownKey {
 public:
  ShownKey() = default;

  // It is empty unless all of the key is sent as it is.
  ShownKey(const Plan& plan, TupleDesc descriptor, ContextArena& arena);

  bool has_place(int place) const;

  // As in "(shop, id)=(north, 7)", or null if the tuple lacks the key.
  const char* text_in(HeapTuple tuple, TupleDesc descriptor) const;

 private:
  struct Part {
    int place;        // in a tuple
    FmgrInfo output;  // unset if it would read the catalog
  };

  std::span<Part> parts_;
};

}  // namespace wal2json
