#include "command/destinations/log/state_files.h"

#include <filesystem>
#include <fstream>

#include "common.h"

namespace wal2json::command::test {
namespace {

// A folder whose first commit has so many tables that the next ones go to the journal.
class DirectoryState : public testing::Test {
 protected:
  DirectoryState() {
    Entries tables;
    for (int oid = 0; oid < 3000; ++oid)
      tables[fmt::format("table {}", oid)] = R"({"state":"live"})";
    reopen();
    commit(tables);
  }

  ~DirectoryState() override { std::filesystem::remove_all(path_); }

  static std::string new_folder() {
    std::string path = testing::TempDir() + "state.XXXXXX";
    return mkdtemp(path.data()) + std::string("/");
  }

  void reopen() { files_.emplace(folder_, folder_, read_state_in(path_).value()); }

  void commit(const Entries& changes) {
    files_->commit(changes);
    apply_changes(expected_, changes);
  }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ + name).rdbuf();
    return text.str();
  }

  void write(const std::string& name, const std::string& text) const {
    std::ofstream(path_ + name) << text;
  }

  bool holds_all_commits() const { return read_state_in(path_).value().entries == expected_; }

  const std::string path_ = new_folder();
  const File folder_ = File::folder(path_);
  std::optional<StateFiles> files_;
  Entries expected_;
};

TEST_F(DirectoryState, OfThousandsOfTablesTakesFewBytesToCommit) {
  const std::string state = read("state.json");
  commit({{"progress", "1"}, {"table 7", R"({"state":"waiting"})"}, {"table 8", ""}});
  EXPECT_TRUE(read("state.json") == state);
  EXPECT_LT(read("state.journal").size(), 200U);
  EXPECT_TRUE(holds_all_commits());
}

TEST_F(DirectoryState, ThatIsSmallIsWrittenWhole) {
  std::filesystem::remove(path_ + "state.json");
  reopen();
  files_->commit({{"progress", "1"}});
  files_->commit({{"progress", "2"}});
  EXPECT_EQ(Json::parse(read("state.json"))["progress"], 2);
  EXPECT_EQ(read("state.journal"), "");
}

TEST_F(DirectoryState, GoesOnAfterATornLine) {
  commit({{"progress", "1"}});
  const size_t first_line = read("state.journal").size();
  files_->commit({{"torn", "2"}});
  const std::string journal = read("state.journal");
  for (const size_t size : {first_line + 1, journal.size() - 20, journal.size() - 1}) {
    write("state.journal", journal.substr(0, size));
    EXPECT_TRUE(holds_all_commits()) << size;
  }
  reopen();
  commit({{"progress", "3"}});
  EXPECT_TRUE(holds_all_commits());
}

TEST_F(DirectoryState, IgnoresAJournalThatWasFoldedJustBeforeACrash) {
  const std::string large = json::quote(std::string(read("state.json").size() * 2 / 3, 'x'));
  commit({{"progress", "1"}, {"large", large}});
  const std::string journal = read("state.journal");
  commit({{"progress", "2"}, {"large", large}});
  ASSERT_FALSE(journal.empty());
  EXPECT_EQ(read("state.journal").size(), 0U);
  write("state.journal", journal);
  EXPECT_TRUE(holds_all_commits());
  reopen();
  commit({{"progress", "3"}});
  EXPECT_TRUE(holds_all_commits());
}

TEST_F(DirectoryState, IsRefusedIfDamaged) {
  for (const char* position : {"1", "2", "3"}) commit({{"progress", position}});
  const std::string state = read("state.json");
  const std::string journal = read("state.journal");
  const auto spoilt = [](std::string text, std::string_view word) {
    text.at(text.find(word)) = 'X';
    return text;
  };
  const std::string without_second_line = journal.substr(0, journal.find('\n')) +
                                          journal.substr(journal.rfind('\n', journal.size() - 2));
  ASSERT_TRUE(parse_state(state, journal));
  EXPECT_FALSE(parse_state(spoilt(state, "live"), journal));
  EXPECT_FALSE(parse_state(spoilt(state, "checksum"), journal));
  EXPECT_FALSE(parse_state(state.substr(0, 100), journal));
  EXPECT_FALSE(parse_state("", journal));
  EXPECT_FALSE(parse_state(state, spoilt(journal, "progress")));
  EXPECT_FALSE(parse_state(state, without_second_line));
  EXPECT_FALSE(parse_state(state, std::nullopt));
}

TEST_F(DirectoryState, IsWrittenAgainIfDeleted) {
  for (const char* name : {"state.json", "state.journal"}) {
    commit({{"progress", json::quote(name)}});
    std::filesystem::remove(path_ + name);
    files_->restore_if_deleted();
    EXPECT_TRUE(holds_all_commits()) << name;
  }
}

TEST_F(DirectoryState, OfVersion1HasNoChecksumAndNoJournal) {
  write("state.json", R"({"progress": {"position":"0/10"}})");
  std::filesystem::remove(path_ + "state.journal");
  expected_ = {{"progress", R"({"position":"0/10"})"}};
  reopen();
  EXPECT_TRUE(holds_all_commits());
  commit({{"source", "2"}});
  EXPECT_TRUE(holds_all_commits());
}

}  // namespace
}  // namespace wal2json::command::test
