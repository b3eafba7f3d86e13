#include "command/destinations/delta/rows/places.h"

#include <endian.h>

namespace wal2json::command::delta {
namespace {

// Within one statement, SQLite adds keys that ascend without a search.
constexpr size_t kAddedTogether = 128;

std::string insert_of(size_t count) {
  return fmt::format("INSERT OR IGNORE INTO places VALUES {}",
                     fmt::join(std::vector<std::string_view>(count, "(?, ?)"), ","));
}

std::string in_index(uint32_t index, std::string_view key) {
  index = htobe32(index);
  return std::string(reinterpret_cast<const char*>(&index), sizeof index).append(key);
}

int64_t as_number(Place place) {
  return int64_t{place.file} << 32 | place.row;
}

}  // namespace

// Keys come in no order, so a page is mostly read and written for one entry.
Places::Places()
    : database_(
          "PRAGMA page_size = 2048; PRAGMA cache_size = -65536;"
          "CREATE TABLE places (key, place, PRIMARY KEY (key, place DESC)) WITHOUT ROWID"),
      add_one_(database_, insert_of(1)),
      add_many_(database_, insert_of(kAddedTogether)),
      find_(database_, "SELECT place FROM places WHERE key = ? ORDER BY place DESC"),
      remove_(database_, "DELETE FROM places WHERE key = ? AND place = ?"),
      remove_range_(database_,
                    "DELETE FROM places WHERE (key, place) IN"
                    " (SELECT key, place FROM places WHERE key >= ? AND key < ? LIMIT 10000)"
                    " RETURNING 1") {}

void Places::add(uint32_t index, std::string_view key, Place place) {
  waiting_.emplace_back(in_index(index, key), as_number(place));
  if (waiting_.size() < kAddedTogether) return;
  add_many_.reset();
  for (const auto& [each, number] : waiting_) {
    add_many_.bind(each);
    add_many_.bind(number);
  }
  add_many_.step();
  waiting_.clear();
}

void Places::store_waiting() {
  for (const auto& [key, number] : waiting_) add_one_.with(key, number).step();
  waiting_.clear();
}

std::optional<Place> Places::latest(uint32_t index, std::string_view key) {
  store_waiting();
  if (!find_.with(in_index(index, key)).step()) return std::nullopt;
  const int64_t number = find_.number(0);
  find_.reset();
  return Place{static_cast<FileId>(number >> 32), static_cast<uint32_t>(number)};
}

void Places::remove(uint32_t index, std::string_view key, Place place) {
  remove_.with(in_index(index, key), as_number(place)).step();
}

// One statement would first gather all those keys in memory.
void Places::remove_index(uint32_t index) {
  store_waiting();
  while (remove_range_.with(in_index(index, ""), in_index(index + 1, "")).step())
    remove_range_.reset();
}

}  // namespace wal2json::command::delta
