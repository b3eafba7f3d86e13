#include "plugin/plan/built_in_types.h"

namespace wal2json {

BuiltInTypes::BuiltInTypes(MemoryContext parent, Watches& watches)
    : watches_(watches),
      arena_(AllocSetContextCreate(parent, "wal2json built-in types", ALLOCSET_DEFAULT_SIZES)) {}

void BuiltInTypes::forget() {
  watches_.remove_all_of(*this);
  dependencies = nullptr;
  buckets_ = {};
  count_ = 0;
  MemoryContextReset(arena_.context());
  arena_ = ContextArena(arena_.context());
}

}  // namespace wal2json
