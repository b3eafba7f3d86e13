#pragma once

// What a destination holds, and where that came from. It is committed with the data, so it is true
// of the data after any crash. Users keep it across releases: a new meaning needs a new version.

#include <map>
#include <optional>
#include <string>

#include "command/model/plugin_options.h"
#include "command/model/table.h"
#include "command/model/table_state.h"

namespace wal2json::command {

// A checkpoint as it is stored: JSON values by name. A destination may add entries of its own. In a
// list of changes, an empty value removes the entry.
using Entries = std::map<std::string, std::string>;

void apply_changes(Entries& entries, const Entries& changes);

struct StreamInfo {
  std::string system;     // the cluster's identifier
  uint64_t timeline = 0;  // 0 on a standby, where it can change while the stream runs
  std::string slot;
  std::string format;
  std::string server_start;  // when the server was started, which tells it from any clone
  std::string currency;      // the locale that decides how many decimals money has

  // None in a new destination, and none in version 1, which has only their digest.
  std::optional<PluginOptions> options;

  // A digest of the options that decide which of a table's changes are sent.
  uint64_t choice_of_changes = 0;

  // Each table that the options select is among the tracked ones, or is yet to appear in the
  // stream.
  bool knows_all_tables = false;

  // When the tables were last listed under new options. The WAL before this may have changes of
  // tables that were selected only then, and so were never copied.
  Lsn reselected_at = 0;

  // The destination may hold streamed rows of any table that has not been copied.
  bool has_uncopied_rows = false;

  bool operator==(const StreamInfo&) const = default;
};

// A table as it is sent, so a whole tree of partitions that go under their root's name is one.
struct TrackedTable {
  TableState state;
  TableName name;  // for people

  // What consumers have been told. The name is as Table::json_name, and empty until then.
  std::string sent_name;
  std::string sent_key;
  std::set<uint64_t> sent_columns;  // their positions, where the destination keeps current rows

  // The latest transaction that altered it while it needed a copy, or 0. A commit can be in the
  // stream before others see it, and a list or a piece that has not seen this one is of no use.
  uint32_t altered_by = 0;

  // The options no longer select it. When the stream gets here, consumers are told that it is gone.
  std::optional<Lsn> gone_at;

  bool operator==(const TrackedTable&) const = default;
};

// The copies in a state of version 1 are ahead of the stream. Until it has caught up, their tokens
// have the source leave out the changes that they have already.
struct Token {
  Oid table = 0;
  Lsn until = 0;

  bool operator==(const Token&) const = default;
};

// A name by which a table or a column is withheld or hashed. It goes on counting after a rename.
struct Pin {
  Oid table = 0;
  std::string hash_key;  // the key's fingerprint, if the column is hashed

  // It is passed only to a stream that starts here or later. An earlier one finds it at the rename.
  Lsn from = kNever;

  std::optional<Lsn> until;  // it matches nothing today, but may in the WAL up to here

  bool operator==(const Pin&) const = default;
};

// By their entries in the option withheld-names.
using Pins = std::map<std::string, Pin>;

// What a server can be held against, to see whether it is still the one that the data came from.
// Each is 0 until it is known.
struct ServerHistory {
  Lsn last_commit = 0;     // the end of the latest transaction that is held
  ServerTime seen_at = 0;  // no transaction before the position was committed later
  uint64_t next_xid = 0;   // every transaction with a lower id is stored

  bool operator==(const ServerHistory&) const = default;
};

struct Checkpoint {
  static Checkpoint read(const Entries& entries);

  // The entries that tell of the stream and of one table. They can be read without the others.
  static std::vector<std::string> entries_about(Oid table);

  // Makes this one equal to `now`, and gives the changes that do the same to its entries.
  Entries update_to(const Checkpoint& now);

  bool operator==(const Checkpoint&) const = default;

  // It holds every transaction that was committed before this. It is 0 in a new destination.
  Lsn position = 0;

  // Of the transaction whose commit is at `position`, it holds so many changes of each table.
  std::map<std::string, uint64_t, std::less<>> partly_stored;

  ServerHistory history;
  StreamInfo stream;
  std::map<Oid, TrackedTable> tables;
  std::map<std::string, Token> tokens;
  Pins pins;

  // For a source whose stream does not describe tables: each as it last saw it, in its own JSON.
  std::map<Oid, std::string> catalog;
};

}  // namespace wal2json::command
