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
    const auto kind = static_cast<Kind>((load<uint32_t>(entry_) >> 28) & 7);
    const bool aligned = kind == Kind::kNumeric || kind == Kind::kContainer;
    return {kind, take_from(aligned ? (offset_ + 3) & ~3U : offset_)};
  }

  std::string_view next_key() { return take_from(offset_); }

 private:
  std::string_view take_from(uint32_t start) {
    const auto entry = load<uint32_t>(entry_);
    entry_ += sizeof entry;
    offset_ = ((entry & kEntryHoldsEnd) != 0 ? 0 : offset_) + (entry & kSizeMask);
    return {bytes_ + start, offset_ - start};
  }

  const char* entry_;
  const char* bytes_;
  uint32_t offset_ = 0;
};

// A number keeps the length header that it came with, of one byte or four.
std::string_view after_length_header(std::string_view value) {
  constexpr int kShortHeaderBit = std::endian::native == std::endian::little ? 0x01 : 0x80;
  value.remove_prefix((value[0] & kShortHeaderBit) != 0 ? 1 : 4);
  return value;
}

class JsonbWriter {
 public:
  // With `scratch`, what is written is escaped once more, to go inside a string.
  JsonbWriter(Buffer& out, Buffer* scratch) : out_(out), scratch_(scratch) {}

  // NOLINTBEGIN(misc-no-recursion): kMaxJsonDepth bounds it
  bool put_container(const char* container, int depth) const {
    if (depth > kMaxJsonDepth) return false;
    const auto header = load<uint32_t>(container);
    const uint32_t count = header & kSizeMask;
    if ((header & kHeaderIsObject) != 0) return put_object(container, count, depth);
    if ((header & kHeaderIsScalar) != 0) return put_child(ChildReader(container, 1).next(), 0);
    return put_array(container, count, depth);
  }

 private:
  [[gnu::always_inline]] bool put_child(Child child, int depth) const {
    switch (child.kind) {
      case Kind::kString: put_text(child.bytes); break;
      case Kind::kNumeric: put_numeric(out_, after_length_header(child.bytes)); break;
      case Kind::kFalse: out_.put("false"); break;
      case Kind::kTrue: out_.put("true"); break;
      case Kind::kNull: out_.put("null"); break;
      case Kind::kContainer: return put_container(child.bytes.data(), depth + 1);
    }
    return true;
  }

  bool put_array(const char* container, uint32_t count, int depth) const {
    ChildReader items(container, count);
    out_.put('[');
    for (uint32_t index = 0; index < count; ++index) {
      if (index > 0) out_.put(", ");
      if (!put_child(items.next(), depth)) return false;
    }
    out_.put(']');
    return true;
  }

  bool put_object(const char* container, uint32_t count, int depth) const {
    ChildReader keys(container, 2 * count);
    ChildReader values = keys;
    for (uint32_t index = 0; index < count; ++index) values.next_key();
    out_.put('{');
    for (uint32_t index = 0; index < count; ++index) {
      if (index > 0) out_.put(", ");
      put_text(keys.next_key());
      out_.put(": ");
      if (!put_child(values.next(), depth)) return false;
    }
    out_.put('}');
    return true;
  }
  // NOLINTEND(misc-no-recursion)

  void put_text(std::string_view text) const {
    if (scratch_ == nullptr) {
      put_string(out_, text);
    } else {
      put_string_in_string(out_, text, *scratch_);
    }
  }

  Buffer& out_;
  Buffer* scratch_;
};

}  // namespace

bool put_jsonb(Buffer& out, std::string_view stored) {
  const size_t start = out.size();
  if (JsonbWriter(out, nullptr).put_container(stored.data(), 1)) return true;
  out.truncate(start);
  return false;
}

bool put_jsonb_as_string(Buffer& out, std::string_view stored, Buffer& scratch) {
  const size_t start = out.size();
  out.put('"');
  if (JsonbWriter(out, &scratch).put_container(stored.data(), 1)) {
    out.put('"');
    return true;
  }
  out.truncate(start);
  return false;
}

}  // namespace wal2json
