#pragma once

// Writes dates and times with the same bytes as the server. As there, dates count days, and
// timestamps microseconds, from 2000-01-01.

#include <cstdint>
#include <limits>

#include "wal2json/json/buffer.h"

namespace wal2json {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;

enum class TimeStyle : uint8_t {
  kIso,  // the server's DateStyle ISO: 2026-01-01 09:30:00.25+00
  kJson  // the server's row_to_json:   2026-01-01T09:30:00.25+00:00
};

// The two ends of a type's range stand for -infinity and infinity.
template <typename T>
constexpr bool is_infinite(T moment) {
  return moment == std::numeric_limits<T>::min() || moment == std::numeric_limits<T>::max();
}

void put_date(Buffer& out, int32_t days);
void put_time(Buffer& out, int64_t micros);
void put_timestamp(Buffer& out, int64_t micros, TimeStyle style);

// `utc_offset` is the zone's distance east of Greenwich at that moment, in seconds.
void put_timestamptz(Buffer& out, int64_t micros, int32_t utc_offset, TimeStyle style);

}  // namespace wal2json
