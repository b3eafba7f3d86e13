#pragma once

// Keeps the labels of the enum values seen lately, for all tables. Its owner clears it whenever a
// label may have changed.

#include "plugin/server/server.h"

namespace wal2json {

class EnumLabels {
 public:
  // The result lasts until the next call.
  std::string_view label_of(Oid value) {
    // The server numbers a type's values in steps of two.
    const size_t slot = value / 2 % kSlots;
    if (values_[slot] != value) [[unlikely]] {
      const Datum label = DirectFunctionCall1(enum_out, ObjectIdGetDatum(value));
      lengths_[slot] = static_cast<uint16_t>(
          std::string_view(DatumGetCString(label)).copy(labels_[slot].data, NAMEDATALEN));
      values_[slot] = value;
    }
    return {labels_[slot].data, lengths_[slot]};
  }

  void clear() { values_.fill(InvalidOid); }

 private:
  static constexpr size_t kSlots = 256;

  std::array<Oid, kSlots> values_{};
  std::array<uint16_t, kSlots> lengths_;
  std::array<NameData, kSlots> labels_;
};

}  // namespace wal2json
