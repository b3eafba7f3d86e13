#include "command/base/scratch_database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "command/base/error.h"

namespace wal2json::command {
namespace {

void check_scratch(int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  throw Error(Error::kTransient,
              fmt::format("could not use a temporary file: {}", sqlite3_errstr(status)),
              "Set TMPDIR to a folder with enough room.");
}

}  // namespace

// SQLite makes the file of a database with no name only once its cache is full. The transaction is
// never committed, which spares it all syncs.
ScratchDatabase::ScratchDatabase(const std::string& sql) {
  [[maybe_unused]] static const int once = sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2("", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(opened, sqlite3_close);
  check_scratch(status);
  const std::string all = fmt::format("PRAGMA journal_mode = OFF; {}; BEGIN", sql);
  check_scratch(sqlite3_exec(opened, all.c_str(), nullptr, nullptr, nullptr));
}

ScratchDatabase::Statement::Statement(ScratchDatabase& database, const std::string& sql) {
  sqlite3_stmt* prepared = nullptr;
  check_scratch(sqlite3_prepare_v2(database.handle_.get(), sql.c_str(), -1, &prepared, nullptr));
  handle_.reset(prepared, sqlite3_finalize);
}

// SQLite compares text as bytes too, and faster than it does a blob.
void ScratchDatabase::Statement::bind(std::string_view bytes) {
  check_scratch(sqlite3_bind_text64(handle_.get(), ++bound_, bytes.empty() ? "" : bytes.data(),
                                    bytes.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void ScratchDatabase::Statement::bind(int64_t number) {
  check_scratch(sqlite3_bind_int64(handle_.get(), ++bound_, number));
}

bool ScratchDatabase::Statement::step() {
  const int status = sqlite3_step(handle_.get());
  check_scratch(status);
  return status == SQLITE_ROW;
}

void ScratchDatabase::Statement::reset() {
  sqlite3_reset(handle_.get());
  bound_ = 0;
}

std::string ScratchDatabase::Statement::bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {bytes, bytes + sqlite3_column_bytes(handle_.get(), column)};
}

int64_t ScratchDatabase::Statement::number(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

}  // namespace wal2json::command
