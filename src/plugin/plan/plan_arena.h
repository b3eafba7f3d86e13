#pragma once

// The memory of one plan among thousands. A memory context for each would take more than the plan
// does. And partitions, or the tables of many tenants, have the same columns: what is compiled from
// those is kept once.

#include "plugin/server/server.h"

#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

// Bytes that some plans hold in common.
struct SharedBytes {
  size_t key;  // their hash
  std::string_view bytes;
  size_t holders = 0;
};

class PlanArena final : public ContextArena {
 public:
  PlanArena(MemoryContext parent, HashTable<SharedBytes>& shared)
      : ContextArena(parent), shared_(shared) {}

  std::string_view share(std::string_view bytes) override;

  // Made when it is first asked for, as for a row filter.
  MemoryContext context() override;

  // Frees everything, also after an error has cut an allocation short.
  void release();

 private:
  // The start of an allocation.
  struct Block {
    Block* next;
  };

  struct Share {
    SharedBytes* shared;
    const Share* next;
  };

  void* allocate_block(size_t size) override;

  HashTable<SharedBytes>& shared_;
  Block* blocks_ = nullptr;
  const Share* shares_ = nullptr;
  MemoryContext own_context_ = nullptr;
};

}  // namespace wal2json
