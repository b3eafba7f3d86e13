#include "plugin/server/memory.h"

namespace wal2json {

void* ContextArena::allocate(size_t size) {
  // Above what a small context rounds up to a power of two, and small beside a plan.
  constexpr size_t kBlockSize = 1536;

  size = MAXALIGN(size);
  if (size > kBlockSize / 3) return MemoryContextAllocHuge(context_, size + kOverrun);
  if (size > room_ || free_ == nullptr) {
    free_ = static_cast<char*>(MemoryContextAlloc(context_, kBlockSize + kOverrun));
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
