#pragma once

// The one way into the destination: lines become records, records become events, and the state is
// committed with them. Each record that passes also brings the state's tables up to date, so the
// two never disagree. A writer lasts from one recovery to the next fault.

#include <map>
#include <memory>
#include <set>
#include <string>

#include "reader/records/records.h"
#include "reader/server/catalog.h"
#include "reader/stream/metrics.h"
#include "reader/stream/settings.h"
#include "reader/stream/state.h"

namespace wal2json::reader {

class Writer {
 public:
  Writer(const Settings& settings, Destination& destination, Metrics& metrics);

  const Destination& destination() const { return destination_; }
  const State& state() const { return state_; }
  const Entries& recovered_entries() const { return context_.stored; }
  Ledger& ledger();
  Evidence& evidence() { return state_.evidence; }
  void note_server_time(ServerTime time) {
    evidence().seen_at = std::max(evidence().seen_at, time);
  }
  PinReports& pin_reports() { return pin_reports_; }
  void set_database(std::string name) { context_.database = std::move(name); }

  void write_changes(std::string_view lines);

  // Gives the number of rows.
  uint64_t write_snapshot(std::string_view lines);

  // For formats 1 and 2, before a snapshot whose first line is `marker`. The table is known by this
  // name from now on, and consumers discard its rows if it is stale.
  void announce_copy(Oid table, const CatalogTable& today, std::string_view marker);

  // Tells consumers of each table that has left the options, if its time has come at that position.
  void write_departures(Lsn position);

  // Adds the pins that have been reported to the state, and gives whether any is new. A new hashing
  // key is a passing fault, since the next attempt then copies the tables that it changes.
  bool store_pins();

  // All that was committed before the position has been written.
  void advance(Lsn position);

  // Has the next transaction's records counted, so that it can be committed in parts. Those that
  // the destination already holds are skipped. Only a destination with topics allows it.
  void start_in_parts(Lsn commit_lsn);

  // Marks as stale each table whose topic the destination has lost, and gives their labels.
  std::vector<std::string> forget_lost_topics();

  void flush() { destination_.flush(); }
  void commit(bool is_last = false);
  Lsn acknowledgeable() { return destination_.acknowledgeable(stored_.position); }

  // When the source has nothing more for now, a commit is due sooner.
  bool is_commit_due(bool is_caught_up) const;
  bool has_uncommitted_records() const { return has_records_; }

  // Whether the stream has said, since the last time this was asked, that a table needs a copy.
  bool take_news_of_stale_table() { return std::exchange(has_stale_table_, false); }

 private:
  uint64_t write_lines(std::string_view lines, bool is_copied);
  void write_record(const Record& record);
  bool is_already_held(const Record& record);
  void write_description(const Record& record);
  void note_schema_record(std::string_view text);
  KnownTable& note_described(const Record& record);
  static void note_copied_shape(KnownTable& known, const Table& table);
  void write_notice(std::string_view action, const std::string& name, Oid oid,
                    std::string_view reason);
  void note_stale(const Record& record);
  void note_stale(const Table& table, Oid oid, std::string_view reason);
  void note_gone(const Record& record, RecordReader& reader);
  void count_rows(const Record& record);

  const Settings& settings_;
  Destination& destination_;
  Metrics& metrics_;
  Context context_;
  bool tells_of_tables_;  // the stream has schema changes
  State stored_;
  State state_;
  RecordReader records_;
  RecordReader schema_records_;  // those inside the messages of formats 1 and 2
  PinReports pin_reports_;
  std::unique_ptr<Encoding> encoding_;

  bool has_records_ = false;
  bool ledger_may_differ_ = false;
  bool has_stale_table_ = false;
  Lsn next_departure_ = 0;  // no table's gone_at is earlier
  std::set<Oid> reported_stale_;
  Clock::time_point last_commit_;

  bool is_in_parts_ = false;
  std::map<std::string, uint64_t, std::less<>> seen_;  // as State::partly_held
};

}  // namespace wal2json::reader
