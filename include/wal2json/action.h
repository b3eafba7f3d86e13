#pragma once

// The four things that can happen to a table's rows, and sets of them. Their order is fixed, since
// tables of names and letters follow it.

#include <array>
#include <cstdint>
#include <string_view>

namespace wal2json {

enum class Action : uint8_t { kInsert, kUpdate, kDelete, kTruncate };

inline constexpr std::array<std::string_view, 4> kActionNames{"insert", "update", "delete",
                                                              "truncate"};

constexpr std::string_view name_of(Action action) {
  return kActionNames[static_cast<size_t>(action)];
}

constexpr char letter_of(Action action) {
  return "IUDT"[static_cast<size_t>(action)];
}

class ActionSet {
 public:
  constexpr ActionSet() = default;
  static constexpr ActionSet all() { return ActionSet((1U << kActionNames.size()) - 1); }

  constexpr void add(Action action) { bits_ |= bit(action); }
  constexpr void add(ActionSet others) { bits_ |= others.bits_; }
  constexpr void remove(Action action) { bits_ &= ~bit(action); }
  constexpr void keep_only(ActionSet others) { bits_ &= others.bits_; }
  constexpr bool contains(Action action) const { return (bits_ & bit(action)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool operator==(const ActionSet&) const = default;

 private:
  constexpr explicit ActionSet(unsigned bits) : bits_(bits) {}
  static constexpr unsigned bit(Action action) { return 1U << static_cast<unsigned>(action); }

  unsigned bits_ = 0;
};

}  // namespace wal2json
