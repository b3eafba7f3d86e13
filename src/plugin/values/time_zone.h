#pragma once

// Writes moments as the server does under DateStyle ISO. It looks a zone's offset up only when a
// moment falls outside the stretch of time that it looked up last.

#include "plugin/server/server.h"

#include "wal2json/json/buffer.h"

namespace wal2json {

class LocalTimeWriter {
 public:
  void put(Buffer& out, TimestampTz moment, const pg_tz* zone);

 private:
  void look_up(pg_time_t second, const pg_tz* zone);

  // A stretch of time with one offset. Rows that are written together tend to share it.
  const pg_tz* zone_ = nullptr;
  pg_time_t from_ = 0;
  pg_time_t until_ = 0;
  int32_t offset_ = 0;
};

}  // namespace wal2json
