#include "support/schema_check.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <mutex>

#include "support/paths.h"
#include "support/process.h"

namespace wal2json::test {
namespace {

// Tests of the server's size limits would spend minutes in the check.
constexpr size_t kLargestChecked = 32 << 20;

class SchemaCheck : public testing::Environment {
 public:
  void keep(std::string_view message) {
    const std::lock_guard lock(mutex_);
    if (!file_.is_open()) file_.open(path_);
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    if (std::exchange(test_, test) != test) {
      file_ << "# " << test->test_suite_name() << '.' << test->name() << '\n';
    }
    file_ << message << '\n';
  }

  void TearDown() override {
    if (!file_.is_open()) return;
    file_.close();
    EXPECT_TRUE(file_) << "could not write " << path_;
    const auto program = source_dir() / "test/support/format3_schema.py";
    Process check({"/usr/bin/python3", program, path_});
    EXPECT_EQ(check.wait(), 0) << check.errors();
    std::filesystem::remove(path_);
  }

 private:
  const std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("wal2json-records." + std::to_string(getpid()));
  std::mutex mutex_;
  std::ofstream file_;
  const testing::TestInfo* test_ = nullptr;
};

SchemaCheck* schema_check = nullptr;  // GoogleTest owns it

}  // namespace

void enable_schema_check() {
  schema_check = new SchemaCheck;
  testing::AddGlobalTestEnvironment(schema_check);
}

bool is_checked_against_schema(const Options& options, const Connection& connection) {
  bool format3 = false;
  for (const auto& [name, value] : options) {
    if (name == "format-version") format3 = value == "3";
  }
  return schema_check != nullptr && format3 &&
         pg_valid_server_encoding_id(PQclientEncoding(connection.raw())) != 0;
}

void keep_for_schema_check(std::string_view message) {
  if (message.size() <= kLargestChecked) schema_check->keep(message);
}

}  // namespace wal2json::test
