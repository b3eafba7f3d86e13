#pragma once

// What the command's tests share: lines as the plugin writes them, and a look at errors.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "command/base/json.h"
#include "command/sources/common/parser.h"

namespace wal2json::command::test {

using Json = nlohmann::json;
using Kind = Change::Kind;
using From = Change::From;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline constexpr Oid kOid = 16384;

// A record about the table public.t, or another. `members` follow its name.
inline std::string line_of(std::string_view action, std::string_view members,
                           std::string_view table = "t") {
  return fmt::format(R"({{"action":"{}","lsn":"0/10","schema":"public","table":"{}",{}}})", action,
                     table, members);
}

inline std::string column_of(std::string_view name, std::string_view type, Oid oid,
                             std::string_view more = R"("optional":true)") {
  return fmt::format(R"({{"name":"{}","type":"{}","typeoid":{},{}}})", name, type, oid, more);
}

// A table of the key "id" and then those columns.
inline std::string schema_line(std::string_view columns = column_of("note", "text", 25),
                               std::string_view table = "t", Oid oid = kOid) {
  return line_of(
      "R",
      fmt::format(R"("oid":{},"identity":"default","key":["id"],"pk":["id"],"columns":[{},{}])",
                  oid, column_of("id", "integer", 23, R"("optional":false)"), columns),
      table);
}

inline Error error_of(const std::function<void()>& action) try {
  action();
  ADD_FAILURE() << "there was no error";
  return {Error::kTransient, ""};
} catch (const Error& error) {
  return error;
}

}  // namespace wal2json::command::test
