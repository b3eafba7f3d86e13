#include "command/base/scratch_map.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "command/base/error.h"
#include "command/base/owned.h"

namespace wal2json::command {
namespace {

constexpr int kMemoryOfAllMaps = 8 << 20;

}  // namespace

// SQLite makes the file of a database with no name only once its cache is full. The transaction is
// never committed, which spares it all syncs.
class ScratchMap::Database {
 public:
  using Statement = Owned<sqlite3_stmt, sqlite3_finalize>;

  // Gives the first row, if the statement has one.
  std::optional<Entry> run(const Statement& statement,
                           std::initializer_list<std::string_view> arguments = {}) {
    int place = 0;
    for (const std::string_view bytes : arguments) {
      check(sqlite3_bind_blob64(statement.get(), ++place, bytes.empty() ? "" : bytes.data(),
                                bytes.size(), SQLITE_STATIC));
    }
    std::optional<Entry> row;
    if (sqlite3_step(statement.get()) == SQLITE_ROW) {
      row = {bytes_in(statement, 0), bytes_in(statement, 1)};
    }
    check(sqlite3_reset(statement.get()));
    return row;
  }

 private:
  using Handle = Owned<sqlite3, sqlite3_close>;

  static Handle open() {
    [[maybe_unused]] static const int once = sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_soft_heap_limit64(kMemoryOfAllMaps);
    sqlite3* opened = nullptr;
    const int status =
        sqlite3_open_v2("", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
    Handle handle(opened);
    check(status);
    check(sqlite3_exec(opened,
                       "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; BEGIN;"
                       "CREATE TABLE map (key BLOB PRIMARY KEY, value BLOB)",
                       nullptr, nullptr, nullptr));
    return handle;
  }

  static void check(int status) {
    if (status == SQLITE_OK) return;
    throw Error(Error::kTransient,
                fmt::format("could not use a temporary file: {}", sqlite3_errstr(status)),
                "Set TMPDIR to a folder with enough room.");
  }

  static std::string bytes_in(const Statement& statement, int column) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement.get(), column));
    return {bytes, bytes + sqlite3_column_bytes(statement.get(), column)};
  }

  Statement prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr));
    return Statement(statement);
  }

  Handle handle_ = open();

 public:
  const Statement get = prepare("SELECT '', value FROM map WHERE key = ?");
  const Statement put =
      prepare("INSERT INTO map VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2");
  const Statement erase = prepare("DELETE FROM map WHERE key = ?");
  const Statement seek = prepare("SELECT key, value FROM map WHERE key >= ? ORDER BY key LIMIT 1");
  const Statement clear = prepare("DELETE FROM map");
};

ScratchMap::ScratchMap() : database_(std::make_unique<Database>()) {}
ScratchMap::~ScratchMap() = default;

std::string ScratchMap::get(std::string_view key) {
  return database_->run(database_->get, {key}).value_or(Entry()).value;
}

void ScratchMap::put(std::string_view key, std::string_view value) {
  value.empty() ? database_->run(database_->erase, {key})
                : database_->run(database_->put, {key, value});
}

std::optional<ScratchMap::Entry> ScratchMap::first_from(std::string_view key) {
  return database_->run(database_->seek, {key});
}

void ScratchMap::clear() {
  database_->run(database_->clear);
}

}  // namespace wal2json::command
