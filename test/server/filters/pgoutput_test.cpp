// Publications select the same changes, names, columns and values as they do in pgoutput.

#include <gmock/gmock.h>

#include <map>

#include "server/filters/random_publications.h"
#include "support/change_lines.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using ByTransaction = std::map<uint32_t, Messages>;

class Publications : public ServerTest {
 protected:
  // pgoutput reads each transaction in a run of its own, so that no cache can mislead it. We read
  // them all in one run, so that ours can.
  void compare(int round) {
    Random random(round);
    const Database scratch(cluster);
    Connection connection = scratch.connect();
    RandomPublications workload(connection, random);
    const Slot ours(connection);
    const Slot theirs(connection, "pgoutput");
    ByTransaction expected;
    for (int i = 0; i < 12; ++i) {
      const uint32_t xid = workload.run_transaction();
      try {
        expected[xid] = theirs.get(
            {{"proto_version", "1"}, {"publication_names", workload.names()}}, {.binary = true});
      } catch (const SqlError& error) {
        ASSERT_THAT(error.diagnostic.message, testing::StartsWith("cannot use different"));
        theirs.advance(flush_wal(connection));
      }
    }

    SCOPED_TRACE("round " + std::to_string(round) + ":\n" + workload.script());
    const Option names{"publication-names", workload.names()};
    compare(expected, ours.peek({names, {"include-truncate", "on"}, {"include-null-keys", "on"}}),
            1);
    compare(expected, ours.peek({names, {"format-version", "2"}, {"fill-unchanged-toast", "on"}}),
            2);
    compare(expected, ours.peek({names, {"format-version", "3"}}), 3);
  }

  void compare(const ByTransaction& expected, const Messages& messages, int format) {
    ByTransaction actual;
    for (const Message& message : messages) actual[message.xid].push_back(message);
    for (const auto& [xid, theirs] : expected) {
      const Lines lines = PgoutputReader(theirs, format > 1).lines;
      ASSERT_EQ(join(JsonReader(actual[xid], format).lines, "\n"), join(lines, "\n"))
          << "in format " << format << ", transaction " << xid;
      for (const std::string& line : lines) ++compared[line.substr(0, 1)];
    }
  }

  std::map<std::string, int> compared;  // by action
};

TEST_F(Publications, SelectWhatPgoutputSelects) {
  for (int round = 0; round < 12 * effort() && !HasFailure(); ++round) compare(round);
  for (const char* action : {"I", "U", "D", "T"}) EXPECT_GT(compared[action], 10) << action;
}

}  // namespace
}  // namespace wal2json::test
