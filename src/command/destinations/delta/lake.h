#pragma once

// All the tables, from one recovery to the next. Readers see a table's rows only while the engine
// calls it live. So a copy appears when it is whole, and until then the earlier rows stay.

#include "command/destinations/delta/folders.h"
#include "command/destinations/delta/rows/table_rows.h"

namespace wal2json::command::delta {

class Lake {
 public:
  Lake(Store& store, Journal& journal, const DeltaSettings& settings);

  // These are as a destination's.
  void note_start(const Start& start);
  std::map<Oid, std::string> take_lost_tables();
  void write(const Change& change);
  bool settle();
  void commit(Entries changes, bool is_last);
  bool wants_commit() const {
    return written_ >= workshop_.file_size || Clock::now() >= next_tidy_;
  }
  std::vector<Finding> take_findings() { return std::exchange(findings_, {}); }

 private:
  struct LakeTable {
    LakeTable(Workshop& workshop, TableRecord record);

    TableName name;
    Standing standing;
    TableRows rows;
    int64_t version =
        -1;       // of its folder, if it has taken its files from there since the last commit
    Files draft;  // as of the last call of settle()
    std::set<uint64_t> inexact_columns;
  };

  bool is_live(Oid table) const;
  bool awaits_copy(Oid table) const;
  LakeTable& add_table(Oid oid, TableRecord&& record);
  LakeTable& add_empty_table(const Table& table);
  void take_shown_files(LakeTable& table);

  void attempt(Oid table, const std::function<void(LakeTable&)>& work);
  void reject(Oid table, const Error& error);
  void make_void(Oid oid);

  void take_row(const Change& row);
  void take_schema(const Change& schema);
  void take_copy_start(const Change& marker);
  void limit_memory(Oid oid);

  void prepare(Oid oid, LakeTable& table);
  bool is_name_free(Oid oid, const std::string& folder) const;
  void store_table(Oid oid, Entries& changes);
  void compact(Oid oid);
  void vacuum(bool is_last);

  Journal& journal_;
  const DeltaSettings& settings_;
  Workshop workshop_;
  Folders folders_;
  Start start_;
  bool sends_by_root_ = false;
  std::map<Oid, LakeTable> tables_;
  std::set<Oid> touched_;  // since the last commit, and all drafts
  std::set<Oid> to_show_;  // at the next commit
  std::set<Oid> open_;     // each may have an open file, and a batch's memory
  size_t memory_ = 0;      // at least that of the changes in memory
  uint64_t written_ = 0;   // since the last commit
  Clock::time_point next_tidy_ = Clock::time_point::max();  // so an idle lake is vacuumed too
  std::vector<Finding> findings_;
};

}  // namespace wal2json::command::delta
