#include "plugin/server/memory.h"

namespace wal2json {

void* ContextArena::allocate(size_t size) {
  // Most plans fit in one. A context rounds it up to a power of two.
  constexpr size_t kBlockSize = 1024 - kOverrun - sizeof(void*);

  size = MAXALIGN(size);
  if (size > room_ || free_ == nullptr) {
    if (size > kBlockSize / 3) return allocate_block(size + kOverrun);
    free_ = static_cast<char*>(allocate_block(kBlockSize + kOverrun));
    room_ = kBlockSize;
  }
  room_ -= size;
  return std::exchange(free_, free_ + size);
}

void at_reset_of(MemoryContext context, MemoryContextCallbackFunction cleanup, void* argument) {
  auto* callback = static_cast<MemoryContextCallback*>(
      MemoryContextAllocZero(context, sizeof(MemoryContextCallback)));
  callback->func = cleanup;
  callback->arg = argument;
  MemoryContextRegisterResetCallback(context, callback);
}

}  // namespace wal2json
