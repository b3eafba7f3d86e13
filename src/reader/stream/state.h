#pragma once

// What a destination holds, and where that came from. It is stored with the data, so it is true of
// the data after any crash. Users keep it across releases: a change of meaning needs a new version.

#include <map>
#include <set>
#include <string>

#include "reader/destinations/destination.h"

namespace wal2json::reader {

struct Source {
  std::string system;     // the cluster's identifier
  uint64_t timeline = 0;  // 0 on a standby, where it can change while the stream runs
  std::string slot;
  std::string format;

  // Digests of the options: of all, and of those that decide which of a table's changes are sent.
  uint64_t options = 0;
  uint64_t choice_of_changes = 0;

  // Each table that the options select is among the known ones, or is yet to appear in the stream.
  bool knows_all_tables = false;

  bool operator==(const Source&) const = default;
};

// A table as it is sent, so a whole tree of partitions that go under their root's name is one.
struct KnownTable {
  enum class Status : uint8_t { kStale, kPartlyCopied, kHeld };

  Status status = Status::kStale;
  std::set<Oid> copied_partitions;  // while it is partly copied
  uint64_t columns = 0;             // a digest of their names
  uint64_t rows = 0;                // a digest of the options that choose rows and write values
  uint64_t shape = 0;               // a digest of its description in the latest copy

  // What decides a row's topic and partition, if the destination has those.
  std::string name;  // as Table::fields
  std::string key;

  void mark_stale() {
    status = Status::kStale;
    copied_partitions.clear();
  }

  bool operator==(const KnownTable&) const = default;
};

// A snapshot that the stream has not yet passed.
struct Token {
  Oid table = 0;
  Lsn until = 0;

  bool operator==(const Token&) const = default;
};

// The part of the state that seldom changes, and that grows with the number of tables.
struct Ledger {
  Source source;
  std::map<Oid, KnownTable> tables;
  std::map<std::string, Token> tokens;

  bool operator==(const Ledger&) const = default;
};

struct State {
  // It holds every transaction that was committed before this. It is 0 in a new destination.
  Lsn position = 0;

  // Of the transaction whose commit is at `position`, it holds so many records of each table.
  std::map<std::string, uint64_t, std::less<>> partly_held;

  Ledger ledger;

  bool operator==(const State&) const = default;
};

State read_state(const Entries& entries);

// The changes that make the entries of `stored` into those of `state`.
Entries changes_between(const State& stored, const State& state);

}  // namespace wal2json::reader
