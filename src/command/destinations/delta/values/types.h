#pragma once

// Delta's types, and the one that each of PostgreSQL's gets.

#include <set>
#include <string>
#include <vector>

#include "command/model/table.h"

namespace wal2json::command::delta {

struct Type {
  enum class Kind : uint8_t {
    kString,
    kBinary,
    kBoolean,
    kShort,
    kInteger,
    kLong,
    kFloat,
    kDouble,
    kDecimal,
    kMoney,  // a decimal whose text has a dollar sign and commas
    kDate,
    kTimestamp,
    kLocalTimestamp,
    kArray,
    kStruct,
  };

  static Type of(const Column& column);

  // Whether it, or any part of it at any depth, passes the test.
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the type
  bool has_any(const auto& test) const {
    for (const Type& part : parts) {
      if (part.has_any(test)) return true;
    }
    return test(*this);
  }

  // Each field of a struct in it has an id, and those follow the column's own.
  int count_fields() const;

  bool operator==(const Type& other) const;

  Kind kind = Kind::kString;
  int precision = 0;
  int scale = 0;
  std::vector<Type> parts;  // an array's element, or a struct's fields

  // Of a struct's field: what readers call it, and what files do.
  std::string name;
  std::string stored_name;
};

// Delta takes names that differ only in their letter case to be the same.
class Names {
 public:
  // Gives whether the name was free.
  bool take(std::string_view name);

  // Takes that name, or else one like it.
  std::string take_like(std::string name, uint64_t number);

  // The same for files, in which not every character is allowed.
  std::string take_stored(const std::string& name, uint64_t number);

 private:
  std::set<std::wstring> taken_;
};

}  // namespace wal2json::command::delta
