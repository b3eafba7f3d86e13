#pragma once

// What plans take from a column's type. For the server's own types, which nearly all columns have,
// it is worked out once for all plans.
//
// Plans do not watch those types. This does, and when it is outdated every plan must go.

#include "plugin/server/server.h"

#include "plugin/server/dependencies.h"
#include "plugin/server/memory.h"
#include "wal2json/format/table.h"

namespace wal2json {

struct ColumnType {
  Oid oid = InvalidOid;  // that consumers are told
  std::string_view name;
  std::optional<int> scale;
  ColumnWriter writer;
};

class BuiltInTypes : public Dependent {
 public:
  BuiltInTypes(MemoryContext parent, Watches& watches);

  // Null if it does not keep that type. `describe` takes an arena and dependencies, and gives a
  // ColumnType.
  template <typename Describe>
  const ColumnType* find_or_add(Oid type, int32 modifier, Describe describe) {
    Entry*& bucket = buckets_[(type + static_cast<uint32>(modifier)) % buckets_.size()];
    for (const Entry* entry = bucket; entry != nullptr; entry = entry->next) {
      if (entry->type == type && entry->modifier == modifier) return &entry->described;
    }
    if (type >= FirstNormalObjectId || count_ == kMostEntries) return nullptr;
    Dependencies watched(watches_, *this, arena_);
    ColumnType described = describe(arena_, watched);
    described.name = arena_.copy(described.name);
    bucket = &arena_.make<Entry>(Entry{type, modifier, described, bucket});
    ++count_;
    return &bucket->described;
  }

  // No plan may be left.
  void forget();

 private:
  struct Entry {
    Oid type;
    int32 modifier;
    ColumnType described;
    const Entry* next;
  };

  static constexpr size_t kMostEntries = 1000;  // since there are millions of modifiers

  Watches& watches_;
  ContextArena arena_;
  std::array<Entry*, 127> buckets_{};
  size_t count_ = 0;
};

}  // namespace wal2json
