#pragma once

// Takes the engine's changes to the target's tables. What the target rejects makes that one table
// stale, and becomes a finding.

#include "command/destinations/postgres/applier.h"

namespace wal2json::command::postgres {

class TableWriter {
 public:
  // `awaits_copy` tells whether the engine is leaving a table's changes to its next copy.
  TableWriter(Context& context, std::function<bool(Oid)> awaits_copy)
      : context_(context), awaits_copy_(std::move(awaits_copy)), applier_(context.target) {}

  void write(const Change& change);

  // Until one of these has been called, nothing else may use the target.
  void settle();
  void wait() { applier_.wait(); }

  std::vector<Finding> take_findings();
  bool has_findings() const { return !findings_.empty(); }

  // Also for what a source has told between two of its transactions.
  void end_transaction();

  // The tables that the open transaction has locked, more or less.
  size_t tables_in_use() const { return in_use_.size(); }
  void note_commit() { in_use_.clear(); }

 private:
  Rejection attempt(const std::function<void()>& work);
  void attempt_for(Oid table, const std::function<void()>& work);
  void keep_records();
  void take_rejections();
  void reject(Oid table, const ServerError& error);
  void make_stale(Oid table);
  void ask_for_copy(Oid table);

  void take_row(const Change& row);
  std::shared_ptr<const Mapping> map_table(Oid table);
  Mapping real_mapping(Oid table);
  std::string table_for_rows(Oid table);
  bool takes_rows(Oid table) const;

  void take_schema(const Change& schema);
  void follow(const Table& table, Change::From from);
  void follow_if_put_off(Oid table);
  void take_truncate(const Change& truncate);
  void take_stale(const Change& stale);
  void take_gone(const Change& gone);

  void take_marker(const Change& marker);
  void start_copy(const Table& table);
  void finish_copy(Oid table);
  void tighten_ancestors(Oid table);

  Context& context_;
  const std::function<bool(Oid)> awaits_copy_;
  std::map<Oid, std::shared_ptr<const Mapping>> mappings_;  // null if its rows are passed over
  std::set<Oid> indexed_;                                   // ensure_index_on_key has seen them
  std::set<Oid> in_use_;
  Oid starting_ = 0;  // its copy starts with its next schema

  // For the end of the source's transaction.
  std::map<Oid, Table> parents_;
  std::set<Oid> altered_;
  std::set<Oid> rewritten_;

  std::vector<Finding> findings_;
  Applier applier_;
};

}  // namespace wal2json::command::postgres
