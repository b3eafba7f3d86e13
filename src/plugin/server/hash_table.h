#pragma once

// A hash table in a memory context. The server's own follows a chain of entries at each look-up and
// whenever it grows, and among thousands of plans each of those is a cache miss. This one keeps the
// hashes side by side, and touches no entry but the one that it finds.

#include "plugin/server/server.h"

#include "plugin/server/memory.h"

namespace wal2json {

// An entry has a `key` of at most 8 bytes, with no padding. Running out of memory changes nothing.
template <typename Entry>
class HashTable {
 public:
  using Key = decltype(Entry::key);

  explicit HashTable(MemoryContext context) : arena_(context) { resize(kFewestSlots); }
  HashTable(HashTable&&) noexcept = default;

  Entry* find(const Key& key) const { return slot_for(hash_of(key)).entry; }

  // An entry stays where it is until it is removed.
  Entry& find_or_add(const Key& key) {
    if (Entry* entry = find(key)) return *entry;
    if (4 * size_ >= 3 * slots_.size()) resize(2 * slots_.size());
    auto* entry = new (take_room()) Entry{.key = key};
    slot_for(hash_of(key)) = {hash_of(key), entry};
    ++size_;
    return *entry;
  }

  void remove(Key key) {
    Slot& slot = slot_for(hash_of(key));
    if (slot.entry == nullptr) return;
    unused_ = new (slot.entry) Unused{unused_};
    close_gap(static_cast<size_t>(&slot - slots_.data()));
    --size_;
  }

  size_t size() const { return size_; }

  // `visit` may remove the entry that it is given, and may add none. Going backward from an empty
  // slot, such a removal moves only entries that have been visited.
  template <typename Visit>
  void for_each(Visit visit) {
    const auto empty =
        static_cast<size_t>(std::ranges::find(slots_, nullptr, &Slot::entry) - slots_.begin());
    for (size_t index = wrap(empty - 1); index != empty; index = wrap(index - 1)) {
      if (Entry* entry = slots_[index].entry) visit(*entry);
    }
  }

 private:
  struct Slot {
    uint64 hash;
    Entry* entry;
  };

  struct Unused {
    Unused* next;
  };

  static constexpr size_t kFewestSlots = 16;

  // Each step can be undone, so keys with the same hash are equal.
  static uint64 hash_of(const Key& key) {
    static_assert(std::has_unique_object_representations_v<Key> && sizeof key <= sizeof(uint64));
    uint64 bits = 0;
    std::memcpy(&bits, &key, sizeof key);
    for (int round = 0; round < 2; ++round) {
      bits *= 0x9e3779b97f4a7c15U;
      bits ^= bits >> 32;
    }
    return bits;
  }

  size_t wrap(uint64 index) const { return index & (slots_.size() - 1); }

  // The slot with that hash, or else the empty one where it belongs.
  Slot& slot_for(uint64 hash) const {
    size_t index = wrap(hash);
    while (slots_[index].entry != nullptr && slots_[index].hash != hash) index = wrap(index + 1);
    return slots_[index];
  }

  // A search ends at an empty slot, so the entries that had to pass this one move back.
  void close_gap(size_t gap) {
    for (size_t next = wrap(gap + 1); slots_[next].entry != nullptr; next = wrap(next + 1)) {
      if (wrap(next - slots_[next].hash) >= wrap(next - gap)) {
        slots_[std::exchange(gap, next)] = slots_[next];
      }
    }
    slots_[gap] = {};
  }

  void resize(size_t count) {
    void* memory = MemoryContextAllocExtended(arena_.context(), count * sizeof(Slot),
                                              MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
    const std::span<Slot> old = std::exchange(slots_, {static_cast<Slot*>(memory), count});
    for (const Slot& slot : old) {
      if (slot.entry != nullptr) slot_for(slot.hash) = slot;
    }
    if (!old.empty()) pfree(old.data());
  }

  void* take_room() {
    static_assert(std::is_trivially_destructible_v<Entry>);
    if (unused_ != nullptr) return std::exchange(unused_, unused_->next);
    return arena_.allocate(std::max(sizeof(Entry), sizeof(Unused)));
  }

  ContextArena arena_;
  std::span<Slot> slots_;  // a power of two of them, and some are always empty
  size_t size_ = 0;
  Unused* unused_ = nullptr;  // the room of removed entries
};

struct OidEntry {
  Oid key;
};
using OidSet = HashTable<OidEntry>;

}  // namespace wal2json
