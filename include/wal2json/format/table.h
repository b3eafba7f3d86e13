#pragma once

// A table as a format is to show it, and the writers of its values. It holds nothing that the
// consumer must not see.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// A column's value as the server holds it. Only its writer knows what the bits mean.
using Value = uintptr_t;

class ValueWriter {
 public:
  virtual void write(Buffer& out, Value value) const = 0;

 protected:
  ~ValueWriter() = default;
};

// Writes a json or jsonb value as part of the record, not as a string.
class NestedWriter {
 public:
  // Returns false if the value cannot be read back exactly from what was written.
  virtual bool write(Buffer& out, Value value) const = 0;

 protected:
  ~NestedWriter() = default;
};

struct ColumnWriter {
  const ValueWriter* plain = nullptr;    // writes one JSON value
  const NestedWriter* nested = nullptr;  // if set, `plain` gives the exact text as a string
};

enum class Generated : uint8_t { kNo, kStored, kIdentityAlways, kIdentityByDefault };
enum class ReplicaIdentity : uint8_t { kDefault, kIndex, kFull, kNothing };

constexpr std::string_view name_of(ReplicaIdentity identity) {
  constexpr std::array<std::string_view, 4> kNames{"default", "index", "full", "nothing"};
  return kNames[static_cast<size_t>(identity)];
}

inline constexpr size_t kMaxColumns = 1600;  // the server's limit

// A place in Table::columns.
using ColumnIndex = uint16_t;

struct TypeInfo;

// A type as another one uses it.
struct TypePart {
  std::string_view field;  // its name in a composite
  std::string_view type_name;
  uint32_t type_oid = 0;
  const TypeInfo* type_info = nullptr;  // null for a plain type
};

// What a type that is not plain is made of.
struct TypeInfo {
  enum class Kind : uint8_t { kEnum, kDomain, kArray, kRange, kMultirange, kComposite };

  Kind kind;
  std::span<const std::string_view> labels;
  std::span<const TypePart> parts;  // one, except in an enum or a composite
};

// A type that is larger or deeper than this is not described.
inline constexpr uint64_t kMostItemsInType = 100'000;
inline constexpr int kMostNestedTypes = 25;

struct Column {
  std::string_view name;
  std::string_view type_name;
  uint32_t type_oid = 0;
  const TypeInfo* type_info = nullptr;
  std::optional<int> scale;  // of money, if that is not 2
  int position = 0;
  bool optional = true;
  Generated generated = Generated::kNo;
  std::optional<std::string_view> default_expression;
  std::optional<Value> missing;  // what rows older than the column hold
  std::string_view hashed;       // a fingerprint of the key, if its values are sent as hashes
  ColumnWriter writer;
};

// The columns that tell a table's rows apart, whether or not its changes are sent with them.
struct RowKey {
  std::span<const ColumnIndex> columns;  // in index order
  bool is_deferrable = false;            // so two rows can share it within a transaction
};

// A table as the consumer is to see it: withheld columns are already gone. It lasts only while an
// emitter compiles it, except for the writers.
struct Table {
  std::string_view schema;
  std::string_view name;
  uint32_t oid = 0;
  ReplicaIdentity identity = ReplicaIdentity::kNothing;
  bool partial = false;
  std::span<const Column> columns;
  std::span<const ColumnIndex> key;          // in index order
  std::span<const ColumnIndex> primary_key;  // in index order
  std::optional<RowKey> row_key;             // if it was asked for

  bool in_primary_key(size_t column) const {
    return std::ranges::find(primary_key, column) != primary_key.end();
  }
};

// A table compiled into ready-made fragments. Each emitter has its own kind.
struct Layout {};

}  // namespace wal2json
