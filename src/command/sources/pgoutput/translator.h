#pragma once

// Takes pgoutput's messages in order, and has the records written that the plugin would send.

#include <deque>
#include <unordered_map>

#include "command/base/spool.h"
#include "command/sources/pgoutput/teller.h"
#include "command/sources/pgoutput/transactions.h"

namespace wal2json::command::pgoutput {

class Translator {
 public:
  explicit Translator(Context& context);

  void take(std::string_view bytes, Lsn lsn, const TakeChange& take);

  // For what a look has shown, between two transactions.
  void tell(const News& news, const TakeChange& take);

 private:
  struct Entry {
    Relation relation;
    bool is_ready = false;
    std::unique_ptr<const Plan> plan;  // null if its rows are not sent
    Teller::Shortcut shortcut;
    bool is_surprising = false;  // its rows do not fit the catalog as it is now either
    bool has_warned = false;
  };

  void translate(std::string_view bytes);
  void convert(Message& message);
  void handle(std::monostate) {}
  void handle(const Begin& begin);
  void handle(const Commit& commit);
  void handle(const Origin& origin);
  void handle(Relation& relation);
  void handle(const RowChange& row);
  void handle(const Truncation& truncation);
  void handle(const LogicalMessage& message);

  Entry& ready_entry(Oid table);
  void refit(Entry& entry, const Surprise* surprise);
  void make_plan(Entry& entry);
  void forget_outdated_plans();
  void check_partition(Oid partition, Oid holder);
  void take_surprise(Entry& entry);
  bool admits_without_identity(Entry& entry, Action action) const;

  Context& context_;
  const Options& options_;
  Teller teller_;
  TransactionDetails details_;
  std::unordered_map<Oid, Entry> entries_;
  Entry* last_entry_ = nullptr;
  Oid last_described_ = 0;  // if that was the last message

  // Formats 1 and 2 can show a transaction's end at its start, and pgoutput tells it only at the
  // end.
  const bool waits_for_commit_;
  Spool held_;
  Lsn end_lsn_ = 0;

  std::deque<std::string> converted_;  // of the current message
  bool is_filtered_ = false;           // by its origin
  Lsn lsn_ = 0;
  Lsn last_row_lsn_ = 0;
  uint32_t rows_at_lsn_ = 0;
  const std::unique_ptr<Tuple> old_row_ = std::make_unique<Tuple>();
  const std::unique_ptr<Tuple> new_row_ = std::make_unique<Tuple>();
};

}  // namespace wal2json::command::pgoutput
