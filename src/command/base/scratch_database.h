#pragma once

// An SQLite database for this process alone. What does not fit its cache goes to a nameless file in
// TMPDIR. All such databases must be used by one thread.

#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace wal2json::command {

class ScratchDatabase {
 public:
  class Statement {
   public:
    Statement(ScratchDatabase& database, const std::string& sql);

    // Starts it anew, with bytes and integers, which must last while its rows are read.
    Statement& with(const auto&... arguments) {
      reset();
      (bind(arguments), ...);
      return *this;
    }
    void bind(std::string_view bytes);
    void bind(int64_t number);

    // Runs it up to its next row. Gives false at its end.
    bool step();
    void reset();

    std::string bytes(int column) const;
    int64_t number(int column) const;

   private:
    std::shared_ptr<sqlite3_stmt> handle_;
    int bound_ = 0;
  };

  // Takes pragmas, and the statements that make its tables.
  explicit ScratchDatabase(const std::string& sql);

 private:
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace wal2json::command
