#pragma once

// Memory that is released all at once. An error in the server is a longjmp that runs no destructor,
// so an arena takes only types that need none.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace wal2json {

// How far a fixed-width copy may read past an arena's allocation, or write past a buffer's
// reservation. Whole vector moves are much cheaper than copies of an exact length.
inline constexpr size_t kOverrun = 32;

// Running out of memory may longjmp.
class Arena {
 public:
  // The result is aligned for a pointer, and followed by at least kOverrun readable bytes.
  virtual void* allocate(size_t size) = 0;

  template <typename T, typename... Args>
  T& make(Args&&... args) {
    static_assert(std::is_trivially_destructible_v<T>);
    return *new (allocate(sizeof(T))) T(std::forward<Args>(args)...);
  }

  template <typename T>
  std::span<T> make_array(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    T* items = static_cast<T*>(allocate(sizeof(T) * count));  // NOLINT(bugprone-sizeof-expression)
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  template <typename T>
  std::span<const T> copy_array(std::span<const T> items) {
    const auto copies = make_array<T>(items.size());
    std::copy(items.begin(), items.end(), copies.begin());
    return copies;
  }

  // The copy is followed by a NUL.
  std::string_view copy(std::string_view text) {
    char* bytes = static_cast<char*>(allocate(text.size() + 1));
    bytes[text.copy(bytes, text.size())] = '\0';
    return {bytes, text.size()};
  }

  // As copy(), but other arenas may be given the same copy.
  virtual std::string_view share(std::string_view bytes) { return copy(bytes); }

  template <typename T>
  std::span<const T> share_array(std::span<T> items) {
    static_assert(std::has_unique_object_representations_v<T>);
    const auto bytes = share({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
    return {reinterpret_cast<const T*>(bytes.data()), items.size()};
  }

 protected:
  ~Arena() = default;
};

}  // namespace wal2json
