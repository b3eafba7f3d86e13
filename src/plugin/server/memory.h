#pragma once

// The server's memory contexts, for C++. An error is a longjmp that runs no destructor, so all that
// is made here belongs to a context and goes with it.

#include "plugin/server/server.h"

#include "wal2json/arena.h"

namespace wal2json {

// Packs small allocations into blocks of a memory context, with no header or rounding for each.
class ContextArena : public Arena {
 public:
  explicit ContextArena(MemoryContext context) : context_(context) {}

  void* allocate(size_t size) final;

  // For what the server allocates, and must last as long.
  virtual MemoryContext context() { return context_; }

 protected:
  virtual void* allocate_block(size_t size) { return MemoryContextAllocHuge(context_, size); }

 private:
  MemoryContext context_;
  char* free_ = nullptr;
  size_t room_ = 0;
};

// Value-initialised items in the current memory context.
template <typename T>
std::span<T> temporary_array(size_t count) {
  return ContextArena(CurrentMemoryContext).make_array<T>(count);
}

// Calls `work` with `context` as the current memory context. After an error the server resets it.
template <typename Work>
auto in_context(MemoryContext context, Work work) {
  MemoryContext previous = MemoryContextSwitchTo(context);
  auto result = work();
  MemoryContextSwitchTo(previous);
  return result;
}

// Calls `work`, and frees all that it allocated in the current memory context.
template <typename Work>
void in_temporary_context(Work work) {
  MemoryContext temporary =
      AllocSetContextCreate(CurrentMemoryContext, "wal2json passing", ALLOCSET_DEFAULT_SIZES);
  MemoryContext previous = MemoryContextSwitchTo(temporary);
  work();
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(temporary);
}

// Calls `cleanup` when `context` goes. The shutdown callback would not do: an error skips it.
void at_reset_of(MemoryContext context, MemoryContextCallbackFunction cleanup, void* argument);

// An array that grows, in the memory context that is current when it is made.
template <typename T>
class Vector {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  Vector() { initStringInfo(&bytes_); }

  void push_back(const T& item) {
    appendBinaryStringInfo(&bytes_, reinterpret_cast<const char*>(&item), kItemSize);
  }

  // It lasts until the next item is added.
  std::span<T> items() const {
    return {reinterpret_cast<T*>(bytes_.data), static_cast<size_t>(bytes_.len) / kItemSize};
  }

 private:
  static constexpr size_t kItemSize = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

  StringInfoData bytes_;
};

}  // namespace wal2json
