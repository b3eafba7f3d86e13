#pragma once

// Each table's topic, and what is known of the rows that consumers hold from it. It is part of the
// state.

#include <map>
#include <set>
#include <string>

#include "command/encodings/encoding.h"

namespace wal2json::command::debezium {

class HeldRows;

// The rows that were sent before `ends` no longer count. Each must be replaced or deleted.
struct Discard {
  Offsets ends;
  bool awaits_copy = false;  // which may bring some of them again
  std::optional<Lsn> lsn;
};

// How the rows were last written.
struct Layout {
  Oid table = 0;
  std::map<uint64_t, uint64_t> fields;  // a digest for each column's position
  uint64_t key_schema = 0;              // a digest, where events have keys
  bool has_key = false;

  bool operator==(const Layout&) const = default;
};

// A key as it was when the topic first had one with those columns.
struct FirstKey {
  struct Column {
    std::string json_name;
    Oid type = 0;
    std::string type_name;

    bool operator==(const Column&) const = default;
  };

  std::string opening;  // all that comes before a key's payload
  std::vector<Column> columns;

  // 1.0 is placed as 1 is. An earlier writer of the topic will not have done that.
  bool ignores_scale = false;
};

struct Topic {
  std::string json_name;  // of its table
  std::string name;       // what follows the prefix and its dot
  bool has_rows = false;  // some were sent after the last truncate or discard

  std::optional<Layout> layout;
  bool is_outdated = false;  // its rows do not fit that, and the engine has yet to be told
  bool is_stale = false;     // a change's old row may not be the one that consumers hold

  // The latest copy that a state of version 1 had: of which table, and where in the WAL it was
  // taken.
  Oid copied_table = 0;
  Lsn copied_at = 0;

  // The rest is only for a sink with topics.
  std::vector<FirstKey> first_keys;
  bool has_placeholders = false;  // which stand for values in earlier events
  Offsets starts;                 // no earlier event still counts; empty for the very start
  std::optional<Discard> discard;

  // These two are not stored. The first is set while its rows are known, as for a discard.
  HeldRows* held = nullptr;
  bool is_of_first_release = false;
};

class Topics {
 public:
  Topics(Sink& sink, Context& context);

  // It stays valid until it is forgotten.
  Topic& of(const Table& table);

  // Call it after any change to one.
  void store(const Topic& topic);

  void forget(const Topic& topic);
  std::map<std::string, Topic>& all() { return by_table_; }

 private:
  Sink& sink_;
  Entries& changes_;
  std::map<std::string, Topic> by_table_;  // by Table::json_name
  std::set<std::string> names_;
};

}  // namespace wal2json::command::debezium
