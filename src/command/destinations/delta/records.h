#pragma once

// The lake's own entries, which are committed with the checkpoint. Users keep them across releases.

#include "command/destinations/delta/log/actions.h"
#include "command/model/checkpoint.h"

namespace wal2json::command::delta {

// Where a table of that name is shown: SCHEMA/TABLE/, in characters that any reader takes.
std::string folder_for(const TableName& name);

// Where a table's rows are.
enum class Standing : uint8_t {
  kShown,  // in the Delta table in its folder
  kDraft,  // in files that only the journal lists, until its copy is whole
  kVoid,   // nowhere: it needs a copy
};

struct TableRecord {
  static constexpr std::string_view kEntry = "delta table ";  // and its OID

  static TableRecord parse(std::string_view text);
  std::string json() const;

  TableName name;
  std::string folder;  // that its files are in, which is another's until a rename is shown
  Standing standing = Standing::kVoid;
  TableSchema schema;
  Layout layout;
};

struct FolderRecord {
  static constexpr std::string_view kEntry = "delta folder ";  // and its name

  static FolderRecord parse(std::string_view text);
  std::string json() const;

  Oid table = 0;         // that it shows, or 0 since `emptied_at`
  int64_t version = -1;  // the latest that is known to be right
  WallTime emptied_at;
};

// A Delta commit is in the journal before it is in its table, so recovery can finish it.
struct Publication {
  static constexpr std::string_view kEntry = "delta commit ";  // and its folder's name

  static Publication parse(std::string_view text);
  std::string json() const;

  int64_t version = 0;
  Actions actions;
};

// The start of the names of the entries that have the add action of each of a draft's files.
std::string draft_entries(Oid table);

// Those whose names start so, by the rest of their names.
std::map<std::string, std::string_view> entries_under(const Entries& entries,
                                                      std::string_view start);

// Those that are the engine's.
Entries checkpoint_among(Entries entries);

}  // namespace wal2json::command::delta
