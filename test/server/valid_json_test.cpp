// Whatever the changes, each message is JSON. Unlike the comparisons, this runs on every major.

#include "support/random_values.h"
#include "support/random_workload.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

Options with_every_detail(const char* format) {
  Options options = {{"format-version", format}};
  for (const char* detail : {"xids", "timestamp", "lsn", "origin", "type-oids", "not-null",
                             "default", "column-positions", "pk"}) {
    options.push_back({std::string("include-") + detail, "on"});
  }
  return options;
}

using RandomChanges = ServerTest;

TEST_F(RandomChanges, AreValidJson) {
  for (int round = 0; round < 4 * effort(); ++round) {
    Random random(round);
    const Database scratch(cluster);
    Connection connection = scratch.connect();
    RandomSchema schema(connection, random);
    RandomWorkload workload(connection, random, schema);
    const Slot slot(connection);
    for (int i = 0; i < 40; ++i) workload.run_transaction();

    for (const char* format : {"1", "2"}) {
      connection.exec(random_reader_settings(random));
      const Messages messages = slot.peek(with_every_detail(format));
      ASSERT_FALSE(messages.empty());
      // The server's parser, unlike nlohmann's, takes a number beyond the range of a double.
      for (const Message& message : messages) connection.exec("SELECT $1::json", {message.data});
    }
  }
}

}  // namespace
}  // namespace wal2json::test
