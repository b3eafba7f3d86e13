#pragma once

// What the lists of columns make of a column.

#include <cstdint>
#include <span>
#include <string_view>

#include "wal2json/filter/filters.h"
#include "wal2json/table_name.h"

namespace wal2json {

// What is done with a column. All code that could show its name or its values obeys this.
enum class Treatment : uint8_t {
  kAbsent,  // it is dropped or virtual, so there is nothing to send
  kSend,
  kHash,         // hash-columns sends its hash
  kUnpublished,  // a publication leaves it out
  kWithhold,     // filter-columns or add-columns leaves it out
};

constexpr bool is_sent(Treatment treatment) {
  return treatment == Treatment::kSend || treatment == Treatment::kHash;
}

constexpr bool is_concealed(Treatment treatment) {
  return treatment == Treatment::kWithhold || treatment == Treatment::kHash;
}

static_assert(Treatment::kSend < Treatment::kHash && Treatment::kHash < Treatment::kWithhold,
              "the stricter of two treatments is the greater");

// By the lists alone, with no pins. `names` are all its table's names.
Treatment listed_treatment(const Filters& filters, std::span<const TableName> names,
                           std::string_view column);

// The same, as if there were no `add-columns`.
Treatment treatment_by_exclusion(const Filters& filters, const TableName& table,
                                 std::string_view column);

}  // namespace wal2json
