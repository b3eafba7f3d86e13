// An old cluster hands out OIDs that do not fit a signed integer.

#include <gmock/gmock.h>
#include <unistd.h>

#include "support/paths.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class LargeOids : public ServerTest {
 protected:
  LargeOids() : ServerTest(Settings{}) {}

  void set_next_oid(const std::string& oid) {
    Command command{server_program("pg_resetwal"), "--next-oid=" + oid, cluster.folder() / "data"};
    // Like the server, it refuses to run as root.
    if (geteuid() == 0) command.insert(command.begin(), {"runuser", "--user=nobody", "--"});
    cluster.stop();
    run(command);
    cluster.start();
    db = database.connect();
  }
};

TEST_F(LargeOids, AreUnsigned) {
  set_next_oid("3000000000");
  db.exec("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (m mood PRIMARY KEY)");
  const std::string oid = db.value("SELECT 'mood'::regtype::oid");
  ASSERT_GE(std::stoul(oid), 3'000'000'000);
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES ('ok'); DELETE FROM t");

  const std::string document = slot.peek({{"include-type-oids", "on"}}).at(0).data;
  EXPECT_THAT(document, HasSubstr(R"("columntypeoids":[)" + oid + "]"));
  EXPECT_THAT(document, HasSubstr(R"("keytypeoids":[)" + oid + "]"));

  const std::string column = R"({"name":"m","type":"mood","typeoid":)" + oid;
  EXPECT_THAT(data_of(slot.peek(
                  {{"format-version", "2"}, {"include-type-oids", "on"}, {"include-pk", "on"}})),
              Contains(R"({"action":"I","schema":"public","table":"t","columns":[)" + column +
                       R"(,"value":"ok"}],"pk":[)" + column + "}]}"));
}

}  // namespace
}  // namespace wal2json::test
