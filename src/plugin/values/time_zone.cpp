#include "plugin/values/time_zone.h"

#include "wal2json/values/datetime.h"

namespace wal2json {

void LocalTimeWriter::put(Buffer& out, TimestampTz moment) {
  constexpr pg_time_t kUnixTimeAtZero =
      pg_time_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;
  if (!is_infinite(moment)) {
    const pg_time_t second =
        moment / kMicrosPerSecond - (moment % kMicrosPerSecond < 0 ? 1 : 0) + kUnixTimeAtZero;
    if (zone_ != session_timezone || second < from_ || second >= until_) look_up(second);
  }
  put_timestamptz(out, moment, offset_, TimeStyle::kIso);
}

void LocalTimeWriter::look_up(pg_time_t second) {
  long offset = 0;
  long next_offset = 0;
  int is_dst = 0;
  pg_time_t change = 0;
  const int changes = pg_next_dst_boundary(&second, &offset, &is_dst, &change, &next_offset,
                                           &is_dst, session_timezone);
  if (changes < 0) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("timestamp out of range"));
  }
  zone_ = session_timezone;
  from_ = second;
  until_ = changes > 0 ? change : PG_INT64_MAX;
  offset_ = static_cast<int32_t>(offset);
}

}  // namespace wal2json
