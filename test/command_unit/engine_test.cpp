#include "command/engine/engine.h"

#include "common.h"

namespace wal2json::command::test {
namespace {

// Each table has row 1 from the start, and gets row 2 in the only transaction, which ends here.
constexpr Lsn kEnd = 0x100;
constexpr Lsn kListed = 0x10;
const std::map<Oid, std::string> kTables{{1, "a"}, {2, "b"}, {3, "c"}};

struct FakeServer {
  Oid unreadable = 0;
  Lsn acknowledged = 0;
  Parser parser{3, false};
};

std::string described_row(Oid oid, int id) {
  return schema_line(column_of("note", "text", 25), kTables.at(oid), oid) + "\n" +
         line_of("I", fmt::format(R"("new":{{"id":{},"note":null}})", id), kTables.at(oid)) + "\n";
}

// Its snapshots have seen nothing of the stream.
class FakeCopies final : public CopyStream {
 public:
  explicit FakeCopies(FakeServer& server) : server_(server) {}

  bool has_idle_job() const override { return true; }
  void start(const CopyTask& task) override {
    if (task.leaf == server_.unreadable) {
      const Error error(Error::kTable, "permission denied", "Grant SELECT.");
      chunks_.push_back({.task = task.id, .failure = std::make_exception_ptr(error)});
    } else {
      const PieceStart start{.until = kEnd,
                             .sent_as = task.leaf,
                             .json_name = TableName{"public", kTables.at(task.leaf)}.json()};
      chunks_.push_back({task.id, start, described_row(task.leaf, 1), PieceEnd()});
    }
  }
  void abandon(uint64_t) override {}
  std::vector<Chunk> receive() override { return std::exchange(chunks_, {}); }
  bool is_outdated(const CopyTask&, const PieceStart&) override { return false; }

 private:
  FakeServer& server_;
  std::vector<Chunk> chunks_;
};

class FakeStream final : public ChangeStream {
 public:
  explicit FakeStream(FakeServer& server) : server_(server) {}

  std::vector<Batch> receive(Milliseconds) override {
    std::vector<Batch> batches;
    if (++calls_ == 1) batches.push_back({.kind = Batch::Kind::kHeartbeat, .position = kListed});
    if (calls_ == 2) batches.push_back({.kind = Batch::Kind::kCommitted, .position = kEnd});
    return batches;
  }
  void wake() override {}
  std::optional<Change> begin_of(const Batch&) const override { return std::nullopt; }
  void read(const Batch&, const TakeChange& take) override {
    for (const auto& [oid, name] : kTables) {
      server_.parser.read(described_row(oid, 2), From::kStream, take);
    }
  }
  void acknowledge(Lsn position) override { server_.acknowledged = position; }

 private:
  FakeServer& server_;
  int calls_ = 0;
};

class FakeSession final : public Session, public Records {
 public:
  explicit FakeSession(FakeServer& server) : server_(server) {}

  TableNews resume(const std::function<void()>&) override { return {}; }
  Traits traits() const override { return {}; }
  Lsn now() override { return kListed; }
  Snapshot snapshot() override { return {}; }
  std::vector<SelectedTable> tables() override {
    std::vector<SelectedTable> tables;
    for (const auto& [oid, name] : kTables) {
      tables.push_back({.oid = oid,
                        .label = name,
                        .sent_as = oid,
                        .label_sent_as = name,
                        .name_sent_as = {"public", name}});
    }
    return tables;
  }
  bool is_only_parent(Oid) override { return false; }
  std::map<Oid, Error> unreadable_tables() override { return {}; }
  void describe(const std::vector<Oid>&, const TakeChange&) override {}
  std::unique_ptr<CopyStream> copy(const CopySettings&, std::function<void()>) override {
    return std::make_unique<FakeCopies>(server_);
  }
  std::unique_ptr<ChangeStream> follow() override { return std::make_unique<FakeStream>(server_); }
  Records& records() override { return *this; }

  void read(std::string_view lines, From from, const TakeChange& take) override {
    server_.parser.read(lines, from, take);
  }
  std::optional<command::Key> key_in(const Change&, Side, const KeyColumns&) override {
    return std::nullopt;
  }
  std::string half_of(const Change&, Side) override { return ""; }
  bool is_whole(const Change&) override { return true; }
  std::optional<std::string> with_unchanged_values(const Change&) override { return std::nullopt; }
  void start_table(const PieceStart&, bool, const TakeChange&) override {}
  void stop_table(Oid, uint64_t, const TakeChange&) override {}
  bool start_partition(const PieceStart&, const TakeChange&) override { return false; }
  void stop_partition(const PieceEnd&, uint64_t, const TakeChange&) override {}
  bool empty_partition(std::string_view, const TakeChange&) override { return false; }
  void make_notice(Kind kind, Oid oid, std::string_view reason, const TakeChange& take) override {
    const std::string name = TableName{"public", kTables.at(oid)}.json();
    server_.parser.read(notice_line(kind, name, oid, reason), From::kEngine, take);
  }
  void before_commit() override {}

 private:
  FakeServer& server_;
};

struct FakeSource final : Source, FakeServer {
  const std::string& database() const override { return name; }
  bool check(const Entries&) override { return true; }
  Examination examine(const Checkpoint&, Tell) override { return {}; }
  void check_slot_is_free() override {}
  std::unique_ptr<Session> connect(Checkpoint& checkpoint, const Entries&) override {
    checkpoint.stream.slot = name;
    return std::make_unique<FakeSession>(*this);
  }
  std::unique_ptr<Observer> observe(const Checkpoint&) override { return nullptr; }
  void undo_creation() override {}

  std::string name = "shop";
};

// It keeps only current rows, each as its table's name and its key.
struct FakeTables final : Destination {
  FakeTables() : Destination({.keeps_history = false}) {}

  Entries peek() override { return entries; }
  Entries recover() override {
    written = rows;
    return entries;
  }
  Written write(const Change& change) override {
    if (change.kind == Kind::kStale) told_stale.insert(change.table->name.table);
    if (!change.is_row()) return Written::kAll;
    const std::string_view id = change.new_row().value_of(change.table->schema.columns[0]);
    written.insert(fmt::format("{}{}", change.table->name.table, id));
    return Written::kAll;
  }
  void commit(const Entries& changes, bool) override {
    apply_changes(entries, changes);
    rows = written;
  }
  std::string how_to_empty() const override { return ""; }
  void request_copies(const std::set<Oid>&) override {}
  std::set<Oid> take_requests() override { return {}; }

  Entries entries;
  std::set<std::string> rows;
  std::set<std::string> written;
  std::set<std::string> told_stale;
};

TEST(TheEngine, SetsATableAsideWhileTheOthersGoOn) {
  FakeSource source;
  FakeTables tables;
  Metrics metrics({});
  const auto run = [&] {
    Engine(tables, metrics).run(source, {.takes_snapshots = true, .until = kEnd});
  };
  const auto state_of = [&](Oid oid) {
    return Checkpoint::read(tables.entries).tables.at(oid).state;
  };

  source.unreadable = 2;
  EXPECT_THAT(error_of(run).what(), HasSubstr(R"(1 table set aside: "public"."b")"));
  EXPECT_THAT(tables.rows, ElementsAre("a1", "a2", "c1", "c2"));
  EXPECT_THAT(tables.told_stale, ElementsAre("b"));
  EXPECT_EQ(source.acknowledged, kEnd);
  EXPECT_EQ(state_of(2).phase, Phase::kSetAside);
  EXPECT_EQ(state_of(2).cause + ": " + state_of(2).remedy, "permission denied: Grant SELECT.");

  // The next start does not wait for the pause to end.
  source.unreadable = 0;
  run();
  EXPECT_THAT(tables.rows, testing::Contains("b1"));
  for (const auto& [oid, name] : kTables) EXPECT_EQ(state_of(oid).phase, Phase::kLive) << name;
}

}  // namespace
}  // namespace wal2json::command::test
