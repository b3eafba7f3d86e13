#include "plugin/server_buffer.h"

namespace wal2json {

ServerBuffer::ServerBuffer(StringInfo string, const Activity& activity)
    : string_(string), activity_(activity) {
  resume();
}

void ServerBuffer::grow(size_t count) {
  CHECK_FOR_INTERRUPTS();
  const size_t used = size();
  const size_t needed = used + count;
  const size_t most = record_start_ + kMaxRecordSize;
  if (needed > most) activity_.refuse_too_large();
  if (needed > capacity()) {
    // Doubling a large buffer would claim far more than split-size leads the user to expect.
    const size_t allocated =
        std::min(needed + (needed < kHuge ? needed : needed / 4), most) + kSpare;
    string_->data = static_cast<char*>(repalloc_huge(string_->data, allocated));
    string_->maxlen = static_cast<int>(allocated);
  }
  expose(used, count);
}

void ServerBuffer::shrink() {
  constexpr int kModest = 64 * 1024;
  void* smaller = MemoryContextAlloc(GetMemoryChunkContext(string_->data), kModest);
  pfree(std::exchange(string_->data, static_cast<char*>(smaller)));
  string_->maxlen = kModest;
  resetStringInfo(string_);
  resume();
}

}  // namespace wal2json
