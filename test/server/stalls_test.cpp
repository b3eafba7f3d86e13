// Situations in which a plugin can wait for ever, or fail at one position for good.

#include <gmock/gmock.h>

#include <future>

#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kPlugin = "wal2json";

// Each format, with the options that make it read the most from the catalog.
const std::vector<Options> kFormats = {
    {{"format-version", "1"}, {"include-pk", "on"}, {"include-default", "on"}},
    {{"format-version", "2"}, {"include-pk", "on"}, {"include-default", "on"}},
    {{"format-version", "3"}},
};

Options with(Options options, const Option& more) {
  options.push_back(more);
  return options;
}

// The words of the values written as <word>, which look the same in every format.
std::vector<std::string> marks_in(const Messages& messages) {
  std::vector<std::string> marks;
  for (const auto& [lsn, xid, data] : messages) {
    for (size_t at = 0; (at = data.find('<', at)) != std::string::npos;) {
      ++at;
      marks.push_back(data.substr(at, data.find('>', at) - at));
    }
  }
  return marks;
}

class Stalls : public ServerTest {
 protected:
  Stalls() { create_table(); }
  explicit Stalls(const Settings& settings) : ServerTest(settings) { create_table(); }

  // A updates a row, the statement starts and waits for A, C inserts and commits, and A commits.
  void expect_both_around(const std::string& statement) {
    const Slot slot(db, kPlugin);
    Connection a = database.connect();
    Connection b = database.connect();
    a.exec("BEGIN; UPDATE parent SET v = '<a>' WHERE id = 1");
    b.send(statement);
    wait_until_blocked(b);
    db.exec("INSERT INTO t VALUES (2, '<c>')");
    a.exec("COMMIT");
    b.finish();
    db.exec("UPDATE t SET v = '<later>' WHERE id = 2");
    expect_marks(slot, {"c", "a", "later"});
  }

  void expect_changes_behind(const std::string& statement) {
    const Slot slot(db, kPlugin);
    db.exec("INSERT INTO t VALUES (2, '<insert>'); UPDATE t SET v = '<update>' WHERE id = 2");
    db.exec("DELETE FROM t WHERE id = 2");
    Connection holder = database.connect();
    holder.exec("BEGIN; " + statement);
    expect_marks(slot, {"insert", "update"});
  }

  // Each reader is new, so nothing that it needs is cached, and any wait for a lock is an error.
  void expect_marks(const Slot& slot, const std::vector<std::string>& expected) {
    const Lsn end = flush_wal(db);
    for (const Options& format : kFormats) {
      // What is read for an insert decides what is cached for the update after it.
      const Options plain = {format.front()};
      for (const Options& options : {plain, format, with(format, {"partition-root", "on"})}) {
        SCOPED_TRACE(testing::PrintToString(options));
        Connection reader = database.connect();
        reader.exec("SET lock_timeout = '10s'");
        EXPECT_EQ(marks_in(slot.through(reader).peek(options)), expected);
      }
      ReplicationClient client = stream(slot, format);
      EXPECT_EQ(marks_in(client.read_until(end)), expected);
      client.stop();
    }
  }

 private:
  void create_table() {
    db.exec(R"(
        CREATE TABLE parent (id serial PRIMARY KEY, v text DEFAULT 'none') PARTITION BY RANGE (id);
        CREATE TABLE t PARTITION OF parent FOR VALUES FROM (1) TO (MAXVALUE);
        CREATE INDEX t_v ON t (v);
        INSERT INTO t VALUES (1))");
  }
};

TEST_F(Stalls, NoneAroundCreateIndexConcurrently) {
  expect_both_around("CREATE INDEX CONCURRENTLY ON t (v, id)");
}

TEST_F(Stalls, NoneAroundReindexConcurrently) {
  expect_both_around("REINDEX TABLE CONCURRENTLY t");
}

TEST_F(Stalls, NoneAroundDropIndexConcurrently) {
  expect_both_around("DROP INDEX CONCURRENTLY t_v");
}

TEST_F(Stalls, NoneAroundDetachPartitionConcurrently) {
  if (db.server_major() < 14) GTEST_SKIP() << "DETACH CONCURRENTLY needs PostgreSQL 14";
  expect_both_around("ALTER TABLE parent DETACH PARTITION t CONCURRENTLY");
}

TEST_F(Stalls, NoneBehindAnOpenReindex) {
  expect_changes_behind("REINDEX TABLE t");
}

TEST_F(Stalls, NoneBehindALockedTable) {
  expect_changes_behind("LOCK TABLE parent, t IN ACCESS EXCLUSIVE MODE");
}

// wal2json_slow spends at least a millisecond on each change, so this takes three seconds or more.
TEST_F(Stalls, AFilteredTransactionOutlastsTheSenderTimeout) {
  std::vector<Slot> slots;
  for (size_t index = 0; index < kFormats.size(); ++index) slots.emplace_back(db, "wal2json_slow");
  db.exec("INSERT INTO t SELECT generate_series(2, 3000)");
  db.exec("SELECT pg_logical_emit_message(true, 'p', '<after>')");
  flush_wal(db);

  const auto pings_before_mark = [&](const Slot& slot, const Options& format) {
    ReplicationClient client(database.conninfo());
    client.connection().exec("SET wal_sender_timeout = '2s'");
    client.start(slot.name(), with(format, {"filter-tables", "public.t"}));
    for (int pings = 0;;) {
      const Event event = client.next().value();
      if (const auto* keepalive = std::get_if<Keepalive>(&event)) {
        pings += keepalive->reply_requested;
      } else if (!marks_in({std::get<Message>(event)}).empty()) {
        return pings;
      }
    }
  };
  std::vector<std::future<int>> readers;
  for (size_t index = 0; index < kFormats.size(); ++index) {
    readers.push_back(
        std::async(std::launch::async, pings_before_mark, slots[index], kFormats[index]));
  }
  for (std::future<int>& pings : readers) EXPECT_GE(pings.get(), 2);
}

class SynchronousConsumer : public Stalls {
 protected:
  // Only the walsender and the writer take part; the statements that set a test up do not wait.
  SynchronousConsumer()
      : Stalls({"synchronous_standby_names = 'consumer'", "synchronous_commit = local"}) {}

  ReplicationClient start(const Slot& slot, const Options& options) const {
    ReplicationClient client(database.conninfo() + " application_name=consumer");
    client.connection().exec("SET synchronous_commit = on");
    client.start(slot.name(), options);
    return client;
  }

  // What the consumer reads until the statement, whose commit waits for it, has returned.
  Messages read_while_committing(const Options& options, const std::string& statement) {
    const Slot slot(db, kPlugin);
    Connection writer = database.connect();
    writer.send("SET synchronous_commit = on; " + statement);
    wait_until("the commit to wait for the consumer", [&] {
      return !db.query("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'").empty();
    });

    ReplicationClient client = start(slot, options);
    Messages messages;
    wait_until("the commit to return", [&] {
      while (const std::optional<Event> event = client.next(std::chrono::milliseconds(1))) {
        if (const auto* keepalive = std::get_if<Keepalive>(&*event)) {
          client.acknowledge(keepalive->wal_end);
        } else {
          messages.push_back(std::get<Message>(*event));
        }
      }
      return !writer.busy();
    });
    writer.finish();
    client.stop();
    return messages;
  }

  // Behind a backlog the walsender is never idle, so only the plugin can prompt a keepalive.
  void expect_keepalive_in_backlog(const Options& options) {
    const Slot slot(db, kPlugin);
    const Lsn skipped =
        Lsn::parse(db.value("UPDATE t SET v = '<hidden>' RETURNING pg_current_wal_insert_lsn()"));
    db.exec("SELECT pg_logical_emit_message(true, 'p', '<after>')");
    flush_wal(db);
    ReplicationClient client = start(slot, options);
    Lsn reported;
    for (Event event; std::holds_alternative<Keepalive>(event = client.next().value());) {
      reported = std::get<Keepalive>(event).wal_end;
    }
    EXPECT_GT(reported, skipped);
    client.stop();
  }
};

TEST_F(SynchronousConsumer, NeverHoldsUpACommit) {
  for (const Options& format : kFormats) {
    SCOPED_TRACE(testing::PrintToString(format));
    EXPECT_THAT(marks_in(read_while_committing(
                    format, "BEGIN; UPDATE t SET v = '<a>'; REINDEX TABLE t; COMMIT")),
                ElementsAre("a"));

    const Options skipping =
        with(with(format, {"filter-tables", "public.t"}), {"include-empty-transaction", "off"});
    EXPECT_THAT(read_while_committing(skipping, "UPDATE t SET v = '<hidden>'"), IsEmpty());
    if (db.server_major() >= 15) expect_keepalive_in_backlog(skipping);
  }
}

}  // namespace
}  // namespace wal2json::test
