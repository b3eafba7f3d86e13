#include "plugin/server/workarounds/command_ids.h"

#include "plugin/server/lists.h"

namespace wal2json {
namespace {

// The start of an entry in the server's table, whose type is private. A change has the same bytes
// for the file and the row's place in it.
struct WrittenRow {
  struct Place {
    std::array<Oid, 3> file;
    ItemPointerData row;
    uint16 padding;  // which is hashed too
  } place;
  CommandId written_by;
};

}  // namespace

void correct_command_ids(ReorderBufferTXN* txn) {
  if (txn->tuplecid_hash == nullptr) return;
  for (const ReorderBufferChange& change :
       LinkedItems<ReorderBufferChange, &ReorderBufferChange::node>(txn->tuplecids)) {
    const auto& logged = change.data.tuplecid;
    WrittenRow::Place place{.row = logged.tid};
    memcpy(place.file.data(), &logged, sizeof place.file);
    void* entry = hash_search(txn->tuplecid_hash, &place, HASH_FIND, nullptr);
    if (entry != nullptr) static_cast<WrittenRow*>(entry)->written_by = logged.cmin;
  }
}

}  // namespace wal2json
