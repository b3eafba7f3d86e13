#pragma once

// Where JSON is written. Every reservation has kOverrun spare bytes behind it, so that short text
// can be copied with fixed-width moves.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "wal2json/arena.h"
#include "wal2json/json/utf8.h"

namespace wal2json {

// Ready-made JSON. It is copied in whole vectors, which read past its end, so it can only be made
// in an arena, where that is safe.
class Fragment {
 public:
  Fragment() : text_(kNothing.data(), 0) {}
  Fragment(std::string_view text, Arena& arena) : text_(arena.share(text)) {}

  std::string_view text() const { return text_; }

  // `start` and `end` are offsets within this fragment.
  Fragment between(size_t start, size_t end) const {
    Fragment part;
    part.text_ = {text_.data() + start, end - start};
    return part;
  }

 private:
  static constexpr std::array<char, kOverrun> kNothing{};

  std::string_view text_;
};

// Where text is written. A subclass owns the memory, and may longjmp when asked for more, so a
// function that writes here holds only trivially destructible locals.
class Buffer {
 public:
  // Long values are written in pieces of this size, which bounds both the room reserved for the
  // worst case and the time between two chances to cancel.
  static constexpr size_t kPiece = 4096;

  // Returns the write position, with room for `count` bytes and kOverrun more.
  [[gnu::always_inline]] char* reserve(size_t count) {
    if (!has_room(count)) [[unlikely]] {
      grow(count);
    }
    return position_;
  }

  // For a fast path that falls back to the plain one when the buffer would have to grow.
  bool has_room(size_t count) const { return count <= static_cast<size_t>(limit_ - position_); }
  char* position() { return position_; }

  // Keeps what was written up to `end`, which lies within the last reservation.
  void advance_to(char* end) { position_ = end; }

  [[gnu::always_inline]] void put(char byte) {
    char* out = reserve(1);
    *out = byte;
    position_ = out + 1;
  }

  [[gnu::always_inline]] void put(std::string_view text) {
    char* out = reserve(text.size());
    if (!text.empty()) std::memcpy(out, text.data(), text.size());
    position_ = out + text.size();
  }

  [[gnu::always_inline]] void put(Fragment fragment) {
    const auto [size, from] = std::pair(fragment.text().size(), fragment.text().data());
    char* out = reserve(size);
    position_ = out + size;
    std::memcpy(out, from, kOverrun);
    if (size <= kOverrun) return;
    std::memcpy(out + kOverrun, from + kOverrun, kOverrun);
    if (size > 2 * kOverrun) [[unlikely]] {
      std::memcpy(out, from, size);
    }
  }

  void put_bool(bool value) {
    char* out = reserve(5);
    std::memcpy(out, value ? "true " : "false", 5);  // NOLINT(bugprone-not-null-terminated-result)
    position_ = out + (value ? 4 : 5);
  }

  // Ends a list whose items were each written with a comma after them.
  [[gnu::always_inline]] void close_list(char bracket) {
    if (back() == ',') drop(1);
    put(bracket);
  }

  // Replaces `count` bytes at `offset` with `text`, which lies outside this buffer.
  void replace(size_t offset, size_t count, std::string_view text);

  // Moves the contents into `arena`.
  Fragment take(Arena& arena) {
    const Fragment fragment(view(), arena);
    clear();
    return fragment;
  }

  size_t size() const { return static_cast<size_t>(position_ - start_); }
  uint32_t offset() const { return static_cast<uint32_t>(size()); }  // for Fragment::between
  char* data() { return start_; }
  char back() const { return position_[-1]; }
  std::string_view view() const { return {start_, size()}; }

  void drop(size_t count) { position_ -= count; }
  void truncate(size_t size) { position_ = start_ + size; }
  void clear() { position_ = start_; }

  // The length of the longest start of `bytes` that is text in this buffer's encoding, with no NUL.
  virtual size_t valid_length(std::string_view bytes) const { return valid_utf8_length(bytes); }

  // How many bytes one replacement character stands for, at the start of what is not valid.
  virtual size_t damaged_length(std::string_view) const { return 1; }

  // Called once for each string in which invalid bytes were replaced.
  virtual void report_invalid_text() const {}

 protected:
  ~Buffer() = default;

  // Calls attach() with room for `count` more bytes, or does not return.
  virtual void grow(size_t count) = 0;

  // `memory` holds `size` bytes of text, and is at least `capacity` + kOverrun long.
  void attach(char* memory, size_t size, size_t capacity) {
    start_ = memory;
    position_ = memory + size;
    limit_ = memory + capacity;
  }

 private:
  char* position_ = nullptr;
  char* limit_ = nullptr;
  char* start_ = nullptr;
};

}  // namespace wal2json
