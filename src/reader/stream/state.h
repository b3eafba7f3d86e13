#pragma once

// What a destination holds, and where that came from. It is stored with the data, so it is true of
// the data after any crash. Users keep it across releases: a change of meaning needs a new version.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "reader/destinations/destination.h"
#include "reader/server/pins.h"
#include "reader/server/plugin_options.h"
#include "reader/server/wal.h"

namespace wal2json::reader {

struct Source {
  std::string system;     // the cluster's identifier
  uint64_t timeline = 0;  // 0 on a standby, where it can change while the stream runs
  std::string slot;
  std::string format;

  // None in a new destination, and none in a state of version 1, which has only their digest.
  std::optional<PluginOptions> options;

  // A digest of the options that decide which of a table's changes are sent.
  uint64_t choice_of_changes = 0;

  // Each table that the options select is among the known ones, or is yet to appear in the stream.
  bool knows_all_tables = false;

  // It may hold rows of any table that is not yet copied.
  bool has_stray_rows = false;

  bool operator==(const Source&) const = default;
};

// A table as it is sent, so a whole tree of partitions that go under their root's name is one.
struct KnownTable {
  enum class Status : uint8_t { kStale, kPartlyCopied, kHeld };

  Status status = Status::kStale;
  std::set<Oid> copied_partitions;  // while it is partly copied
  uint64_t shape = 0;               // a digest of its description in the latest copy

  // The options no longer select it. When the stream gets here, consumers are told that it is gone.
  std::optional<Lsn> gone_at;

  std::string name;  // that consumers know it by, as Table::fields
  std::string key;   // what decides a row's partition, if the destination has those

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

struct StoredPin : Pin {
  // It matches nothing today, but it may in the WAL up to here.
  std::optional<Lsn> until;

  bool operator==(const StoredPin&) const = default;
};

// The part of the state that seldom changes, and that grows with the number of tables.
struct Ledger {
  Source source;
  std::map<Oid, KnownTable> tables;
  std::map<std::string, Token> tokens;
  std::map<std::string, StoredPin> pins;

  bool operator==(const Ledger&) const = default;
};

// What a server can be held against, to see whether it is still the one that the data came from.
// Each is 0 until it is known.
struct Evidence {
  Lsn last_commit = 0;     // the end of the latest transaction that is held
  ServerTime seen_at = 0;  // no transaction before the position was committed later
  uint64_t next_xid = 0;   // all that earlier transactions wrote is held
  WalSample after_copies;  // taken after the latest snapshot, which is ahead of the position

  bool operator==(const Evidence&) const = default;
};

struct State {
  // It holds every transaction that was committed before this. It is 0 in a new destination.
  Lsn position = 0;

  // Of the transaction whose commit is at `position`, it holds so many records of each table.
  std::map<std::string, uint64_t, std::less<>> partly_held;

  Evidence evidence;
  Ledger ledger;

  bool operator==(const State&) const = default;
};

State read_state(const Entries& entries);

// The changes that make the entries of `stored` into those of `state`.
Entries changes_between(const State& stored, const State& state);

}  // namespace wal2json::reader
