#include "wal2json/json/buffer.h"

namespace wal2json {

void Buffer::replace(size_t offset, size_t count, std::string_view text) {
  const size_t tail = size() - offset - count;
  if (text.size() > count) reserve(text.size() - count);
  char* place = start_ + offset;
  std::memmove(place + text.size(), place + count, tail);
  text.copy(place, text.size());
  position_ = place + text.size() + tail;
}

}  // namespace wal2json
