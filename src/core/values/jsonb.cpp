#include "wal2json/values/jsonb.h"

#include <bit>
#include <cstdint>

#include "wal2json/bytes.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/numeric.h"

namespace wal2json {
namespace {

// A container is a header word, an entry word for each child, and then the children's bytes.
// An object's keys all come before its values.
constexpr uint32_t kSizeMask = 0x0fffffff;
constexpr uint32_t kHeaderIsScalar = 0x10000000;  // an array of one that wraps a bare scalar
constexpr uint32_t kHeaderIsObject = 0x20000000;
constexpr uint32_t kEntryHoldsEnd = 0x80000000;  // where the child ends, in place of its length

enum class Kind : uint8_t { kString, kNumeric, kFalse, kTrue, kNull, kContainer };

struct Child {
  Kind kind;
  std::string_view bytes;
};

class ChildReader {
 public:
  ChildReader(const char* container, uint32_t children)
      : entry_(container + sizeof(uint32_t)), bytes_(entry_ + children * sizeof(uint32_t)) {}

  Child next() {
    const auto entry = load<uint32_t>(entry_);
    entry_ += sizeof entry;
    const auto kind = static_cast<Kind>((entry >> 28) & 7);
    const bool aligned = kind == Kind::kNumeric || kind == Kind::kContainer;
    const uint32_t start = aligned ? (offset_ + 3) & ~3U : offset_;
    offset_ = ((entry & kEntryHoldsEnd) != 0 ? 0 : offset_) + (entry & kSizeMask);
    return {kind, {bytes_ + start, offset_ - start}};
  }

 private:
  const char* entry_;
  const char* bytes_;
  uint32_t offset_ = 0;
};

// A number keeps the length header that it came with, of one byte or four.
std::string_view after_length_header(std::string_view value) {
  constexpr int kShortHeaderBit = std::endian::native == std::endian::little ? 0x01 : 0x80;
  return value.substr((value[0] & kShortHeaderBit) != 0 ? 1 : 4);
}

// NOLINTBEGIN(misc-no-recursion): kMaxJsonDepth bounds it
bool put_container(Buffer& out, const char* container, int depth);

bool put_child(Buffer& out, Child child, int depth) {
  switch (child.kind) {
    case Kind::kString: put_string(out, child.bytes); break;
    case Kind::kNumeric: put_numeric(out, after_length_header(child.bytes)); break;
    case Kind::kFalse: out.put("false"); break;
    case Kind::kTrue: out.put("true"); break;
    case Kind::kNull: out.put("null"); break;
    case Kind::kContainer: return put_container(out, child.bytes.data(), depth + 1);
  }
  return true;
}

bool put_array(Buffer& out, const char* container, uint32_t count, int depth) {
  ChildReader items(container, count);
  out.put('[');
  for (uint32_t index = 0; index < count; ++index) {
    if (index > 0) out.put(", ");
    if (!put_child(out, items.next(), depth)) return false;
  }
  out.put(']');
  return true;
}

bool put_object(Buffer& out, const char* container, uint32_t count, int depth) {
  ChildReader keys(container, 2 * count);
  ChildReader values = keys;
  for (uint32_t index = 0; index < count; ++index) values.next();
  out.put('{');
  for (uint32_t index = 0; index < count; ++index) {
    if (index > 0) out.put(", ");
    put_string(out, keys.next().bytes);
    out.put(": ");
    if (!put_child(out, values.next(), depth)) return false;
  }
  out.put('}');
  return true;
}

bool put_container(Buffer& out, const char* container, int depth) {
  if (depth > kMaxJsonDepth) return false;
  const auto header = load<uint32_t>(container);
  if ((header & kHeaderIsScalar) != 0) return put_child(out, ChildReader(container, 1).next(), 0);
  const uint32_t count = header & kSizeMask;
  return (header & kHeaderIsObject) != 0 ? put_object(out, container, count, depth)
                                         : put_array(out, container, count, depth);
}
// NOLINTEND(misc-no-recursion)

}  // namespace

bool put_jsonb(Buffer& out, std::string_view stored) {
  const size_t start = out.size();
  if (put_container(out, stored.data(), 1)) return true;
  out.truncate(start);
  return false;
}

}  // namespace wal2json
