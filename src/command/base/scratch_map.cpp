#include "command/base/scratch_map.h"

namespace wal2json::command {
namespace {

std::optional<ScratchMap::Entry> first_entry(ScratchDatabase::Statement& query) {
  std::optional<ScratchMap::Entry> entry;
  if (query.step()) entry = {query.bytes(0), query.bytes(1)};
  query.reset();
  return entry;
}

}  // namespace

// The limit is for all maps together.
ScratchMap::ScratchMap()
    : database_(
          "PRAGMA soft_heap_limit = 8388608; PRAGMA cache_size = -8192;"
          "CREATE TABLE map (key BLOB PRIMARY KEY, value BLOB)"),
      get_(database_, "SELECT '', value FROM map WHERE key = ?"),
      put_(database_, "INSERT INTO map VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"),
      erase_(database_, "DELETE FROM map WHERE key = ?"),
      seek_(database_, "SELECT key, value FROM map WHERE key >= ? ORDER BY key LIMIT 1"),
      clear_(database_, "DELETE FROM map") {}

std::string ScratchMap::get(std::string_view key) {
  return first_entry(get_.with(key)).value_or(Entry()).value;
}

void ScratchMap::put(std::string_view key, std::string_view value) {
  (value.empty() ? erase_.with(key) : put_.with(key, value)).step();
}

std::optional<ScratchMap::Entry> ScratchMap::first_from(std::string_view key) {
  return first_entry(seek_.with(key));
}

void ScratchMap::clear() {
  clear_.with().step();
}

}  // namespace wal2json::command
