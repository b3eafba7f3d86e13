#pragma once

// A table's name as the catalog spells it.

#include <string_view>

namespace wal2json {

struct TableName {
  std::string_view schema;
  std::string_view table;

  bool operator==(const TableName&) const = default;
};

}  // namespace wal2json
