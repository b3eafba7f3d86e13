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
  if (is_infinite(moment)) return put_timestamptz(out, moment, 0, TimeStyle::kIso);
  const pg_time_t second =
      moment / kMicrosPerSecond - (moment % kMicrosPerSecond < 0 ? 1 : 0) + kUnixTimeAtZero;
  put_timestamptz(out, moment, offset_at(second, zone), TimeStyle::kIso);
}

int32_t LocalTimeWriter::offset_at(pg_time_t second, const pg_tz* zone) {
  if (zone_ != zone) [[unlikely]] {
    zone_ = zone;
    stretches_ = {};
  }
  for (const Stretch& stretch : stretches_) {
    if (stretch.has(second)) return stretch.offset;
  }
  return look_up(second).offset;
}

// The server tells only where a stretch ends. So one that is known already grows backward.
const LocalTimeWriter::Stretch& LocalTimeWriter::look_up(pg_time_t second) {
  const Period period = period_at(second, zone_);
  // At the very second of the last change that it has tabulated, the server reports no further one,
  // even in a zone whose rules go on.
  const pg_time_t until =
      period.end != PG_INT64_MAX ? period.end : period_at(second + 1, zone_).end;
  auto* place = std::ranges::find(stretches_, until, &Stretch::until);
  if (place == stretches_.end()) place = &stretches_[oldest_++ % stretches_.size()];
  return *place = {second, until, static_cast<int32_t>(period.offset)};
}

}  // namespace wal2json
