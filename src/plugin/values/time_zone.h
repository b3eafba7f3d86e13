#pragma once

// Writes moments as the server does under DateStyle ISO. It looks a zone's offset up only when a
// moment falls outside the stretches of time that it looked up last.

#include "plugin/server/server.h"

#include "wal2json/json/buffer.h"

namespace wal2json {

class LocalTimeWriter {
 public:
  void put(Buffer& out, TimestampTz moment, const pg_tz* zone);

 private:
  // A stretch of time with one offset. A column's values that are written together tend to share
  // it.
  struct Stretch {
    bool has(pg_time_t second) const { return second >= from && second < until; }

    pg_time_t from = 0;
    pg_time_t until = 0;
    int32_t offset = 0;
  };

  int32_t offset_at(pg_time_t second, const pg_tz* zone);
  const Stretch& look_up(pg_time_t second);

  const pg_tz* zone_ = nullptr;
  std::array<Stretch, 8> stretches_{};  // all columns share a writer
  size_t oldest_ = 0;
};

}  // namespace wal2json
