// What the built library shows to the dynamic linker.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "support/paths.h"
#include "support/process.h"

namespace wal2json::test {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::MatchesRegex;
using testing::StartsWith;
using testing::UnorderedElementsAre;

// The last word of each line that holds the marker, in what a tool says of the library.
std::vector<std::string> inspect(Command tool, const std::string& marker) {
  tool.push_back(library_dir() / "wal2json.so");
  std::istringstream output(run(tool));
  std::vector<std::string> words;
  for (std::string line; std::getline(output, line);) {
    if (line.find(marker) != std::string::npos) words.push_back(line.substr(line.rfind(' ') + 1));
  }
  return words;
}

TEST(Library, ExportsOnlyWhatTheServerLooksUp) {
  EXPECT_THAT(inspect({"nm", "--dynamic", "--defined-only"}, " "),
              UnorderedElementsAre("Pg_magic_func", "_PG_init", "_PG_output_plugin_init"));
}

// A server that happens to have loaded libstdc++ would hide its absence here.
TEST(Library, NeedsTheCppRuntimeAndNothingElse) {
  const auto needed = inspect({"objdump", "--private-headers"}, "NEEDED");
  EXPECT_THAT(needed, Contains(StartsWith("libstdc++.so")));
  EXPECT_THAT(needed, Each(AnyOf(MatchesRegex(R"(lib(stdc\+\+|gcc_s|m|c)\.so.*)"),
                                 StartsWith("ld-linux"))));
}

}  // namespace
}  // namespace wal2json::test
