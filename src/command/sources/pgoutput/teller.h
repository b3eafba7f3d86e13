#pragma once

// Writes a stream's records in the user's format, and hands them on as changes.

#include "command/sources/pgoutput/context.h"
#include "command/sources/pgoutput/printer.h"
#include "wal2json/format/schema_messages.h"

namespace wal2json::command::pgoutput {

class Teller {
 public:
  // Saves each row a search for its table's description. It starts empty.
  struct Shortcut {
    uint64_t* described = nullptr;
    uint64_t era = 0;
  };

  explicit Teller(Context& context);

  Printer& printer() { return printer_; }

  // It must last for as long as anything is written.
  void hand_to(const TakeChange& take) { take_ = &take; }

  // A transaction is begun only once it has a record.
  void enter(const Transaction& transaction);
  Transaction& transaction() { return transaction_; }
  void leave(Lsn end_lsn);

  void change(const Plan& plan, Shortcut& shortcut, const core::Change& change);
  void truncate(std::span<const std::unique_ptr<const Plan>> plans, const Truncate& truncate);
  void message(const LogicalMessage& message);

  // Between transactions, these stand alone.
  void tell(const News& news, Lsn lsn);
  void stale(const Plan& plan, Stale::Reason reason, const Outline* partition, Lsn lsn);

 private:
  // A digest of what consumers know under that table's name.
  uint64_t& description_of(const Outline& outline);
  void forget(const Facts& table);

  const Transaction& open(Oid leaf = 0, Oid sent_as = 0);
  void describe(const Plan& plan, uint64_t& described, Lsn lsn);
  bool is_own_prefix(std::string_view prefix) const;

  const Setup& setup_;
  Parser& parser_;
  const TakeChange* take_ = nullptr;
  Printer printer_;
  Emitter& emitter_ = printer_.emitter();
  HeapBuffer content_{setup_.takes_any_bytes};
  SchemaMessages messages_{emitter_, content_};
  const bool writes_marks_;

  Transaction transaction_ = kSnapshotTransaction;
  bool is_begun_ = false;
  std::optional<std::pair<Oid, Oid>> marked_;
  std::set<Oid> stale_;  // in this transaction
  std::map<std::string, uint64_t> described_;
  std::map<Oid, std::set<std::string>> names_;  // that each table has had there
  uint64_t era_ = 1;                            // ends when any of those is forgotten
};

// A document of format 1 is parsed only at its end, so it says in messages whose rows follow.
inline bool needs_marks(const SourceSettings& settings) {
  return settings.takes_snapshots && settings.options.format_version() == 1;
}

}  // namespace wal2json::command::pgoutput
