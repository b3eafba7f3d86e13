#pragma once

// Makes changes of the plugin's lines. Only a line's head is read here: what kind it is, and which
// table it is about. A row's table always has the latest schema that came under its name.

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "command/model/source.h"

namespace wal2json::command {

class Parser {
 public:
  // With `counts_rows`, the elements of format 1's documents come one by one. A copy's always do.
  // With `has_marks`, the stream has the option mark-rows.
  Parser(int format_version, bool counts_rows, bool has_marks = false)
      : format_version_(format_version), counts_rows_(counts_rows), has_marks_(has_marks) {}

  // `take` may have more lines read. In format 1, a line may also be one element.
  void read(std::string_view lines, Change::From from, const TakeChange& take);

  // Says what a mark does, of the lines that follow.
  void mark(uint32_t transaction, Oid leaf, Oid sent_as) {
    transaction_ = transaction;
    marked_leaf_ = leaf;
    marked_table_ = sent_as;
  }

  // Takes a Table::json_name. The table lasts until a "gone" for it has been read.
  Table& table_named(std::string_view json_name);

 private:
  bool is_like_last_row(std::string_view line) const;
  void read_line(std::string_view line, Change::From from, const TakeChange& take);
  void read_document(const Change& document, const TakeChange& take);
  void read_element(std::string_view element, Change::From from, const TakeChange& take);
  void read_message(Change message, const TakeChange& take);
  void read_mark(std::string_view content);
  void read_truncate(Change truncate, const TakeChange& take);
  void read_table(Change& change);
  void place(Change& change) const;
  Table* table_in(std::string_view object);
  void forget_if_gone(const Change& change);

  int format_version_;
  bool counts_rows_;
  bool has_marks_;
  std::map<std::string, Table, std::less<>> tables_;  // by their json_name
  std::map<Oid, std::set<std::string>> names_;        // that each has had

  uint32_t transaction_ = 0;
  Oid marked_leaf_ = 0;
  Oid marked_table_ = 0;  // that the leaf is sent as

  // Rows come in runs, whose lines are alike up to the end of the table's name.
  std::string last_head_;
  std::pair<size_t, size_t> last_lsn_;  // where that starts and ends in the head, if it is there
  Change last_row_;
};

// By the last line of one of the server's messages.
Batch::Kind kind_of_batch(std::string_view lines);

// The begin that a message starts with, if it does.
std::optional<Change> begin_in(std::string_view lines);

}  // namespace wal2json::command
