#include "plugin/values/time_zone.h"

#include "wal2json/values/datetime.h"

namespace wal2json {
namespace {

struct Period {
  long offset = 0;
  pg_time_t end = PG_INT64_MAX;
};

Period period_at(pg_time_t second, const pg_tz* zone) {
  long offset = 0;
  long next_offset = 0;
  int is_dst = 0;
  pg_time_t change = 0;
  const int changes =
      pg_next_dst_boundary(&second, &offset, &is_dst, &change, &next_offset, &is_dst, zone);
  if (changes < 0) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("timestamp out of range"));
  }
  return changes > 0 ? Period{offset, change} : Period{offset};
}

}  // namespace

void LocalTimeWriter::put(Buffer& out, TimestampTz moment, const pg_tz* zone) {
  constexpr pg_time_t kUnixTimeAtZero =
      pg_time_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;
  if (!is_infinite(moment)) {
    const pg_time_t second =
        moment / kMicrosPerSecond - (moment % kMicrosPerSecond < 0 ? 1 : 0) + kUnixTimeAtZero;
    if (zone_ != zone || second < from_ || second >= until_) look_up(second, zone);
  }
  put_timestamptz(out, moment, offset_, TimeStyle::kIso);
}

void LocalTimeWriter::look_up(pg_time_t second, const pg_tz* zone) {
  const Period period = period_at(second, zone);
  // At the very second of the last change that it has tabulated, the server reports no further one,
  // even in a zone whose rules go on.
  until_ = period.end != PG_INT64_MAX ? period.end : period_at(second + 1, zone).end;
  zone_ = zone;
  from_ = second;
  offset_ = static_cast<int32_t>(period.offset);
}

}  // namespace wal2json
