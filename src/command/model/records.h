#pragma once

// What the engine needs done to a source's lines, whose format it does not know.

#include <optional>
#include <string>
#include <vector>

#include "command/model/copies.h"

namespace wal2json::command {

class Records {
 public:
  enum class Side : uint8_t { kOld, kNew };

  virtual ~Records() = default;

  // Takes a copy's bytes, or the line of one change.
  virtual void read(std::string_view lines, Change::From from, const TakeChange& take) = 0;

  // Nothing if the change lacks any of those columns.
  virtual std::optional<Key> key_in(const Change& row, Side side, const KeyColumns& columns) = 0;

  // The line of a delete of an update's old row, or of an insert of its new one.
  virtual std::string half_of(const Change& update, Side side) = 0;

  // Whether an update's new row is sure to have all its values.
  virtual bool is_whole(const Change& update) = 0;

  // An update's line with the values that it has left unchanged, as the row has them now. If the
  // row has gone since, a later change says so, and they stay out. Nothing if they cannot be read.
  virtual std::optional<std::string> with_unchanged_values(const Change& update) = 0;

  // Makes a stale or a gone of the engine's own, for the name that consumers know the table by.
  virtual void make_notice(Change::Kind kind, Oid table, std::string_view reason,
                           const TakeChange& take) = 0;

  // The ends of a whole table's copy. With `replaces_rows`, the destination may hold some of them.
  virtual void start_table(const PieceStart& first, bool replaces_rows, const TakeChange& take) = 0;
  virtual void stop_table(Oid table, uint64_t rows, const TakeChange& take) = 0;

  // The ends of one partition's copy. The first gives false if consumers that have markers could
  // not tell which rows that is about.
  virtual bool start_partition(const PieceStart& first, const TakeChange& take) = 0;
  virtual void stop_partition(const PieceEnd& last, uint64_t rows, const TakeChange& take) = 0;

  // Makes an empty copy of the partition that a stale or a marker names, or gives false as above.
  virtual bool empty_partition(std::string_view record, const TakeChange& take) = 0;
};

}  // namespace wal2json::command
