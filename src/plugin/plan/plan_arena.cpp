#include "plugin/plan/plan_arena.h"

#include <functional>

namespace wal2json {

void* PlanArena::allocate_block(size_t size) {
  blocks_ = new (ContextArena::allocate_block(sizeof(Block) + size)) Block{blocks_};
  return blocks_ + 1;
}

std::string_view PlanArena::share(std::string_view bytes) {
  constexpr size_t kSmallestWorthSharing = 64;
  if (bytes.size() < kSmallestWorthSharing) return copy(bytes);
  Share& held = make<Share>();
  const size_t key = std::hash<std::string_view>()(bytes);
  held.shared = shared_.find(key);
  if (held.shared == nullptr) {
    auto* kept = static_cast<char*>(ContextArena::allocate_block(bytes.size() + kOverrun));
    kept[bytes.copy(kept, bytes.size())] = '\0';
    held.shared = &(shared_.find_or_add(key) = {key, {kept, bytes.size()}});
  } else if (held.shared->bytes != bytes) {
    return copy(bytes);
  }
  ++held.shared->holders;
  held.next = std::exchange(shares_, &held);
  return held.shared->bytes;
}

MemoryContext PlanArena::context() {
  if (own_context_ == nullptr) {
    own_context_ =
        AllocSetContextCreate(ContextArena::context(), "wal2json plan", ALLOCSET_SMALL_SIZES);
  }
  return own_context_;
}

void PlanArena::release() {
  if (own_context_ != nullptr) MemoryContextDelete(own_context_);
  for (const Share* held = shares_; held != nullptr; held = held->next) {
    if (--held->shared->holders > 0) continue;
    pfree(const_cast<char*>(held->shared->bytes.data()));
    shared_.remove(held->shared->key);
  }
  while (blocks_ != nullptr) pfree(std::exchange(blocks_, blocks_->next));
}

}  // namespace wal2json
