#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/random.h"

namespace wal2json::test {

// A column type, and a source of values that fit it.
struct Type {
  std::string sql;  // as written in CREATE TABLE
  std::function<std::string(Random&)> value;
  bool can_be_key = false;  // it has a btree operator class, and short values
};

// Every built-in type that a column can hold, some also with modifiers. Arrays are left to
// array_of.
std::vector<Type> builtin_types(int server_major);

// Arrays with NULLs, none to three dimensions, and at times other lower bounds than 1.
Type array_of(const Type& element);

// Values for a composite type that has been created with these fields.
Type composite_of(const std::string& sql, const std::vector<Type>& fields);

}  // namespace wal2json::test
