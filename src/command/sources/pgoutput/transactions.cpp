#include "command/sources/pgoutput/transactions.h"

#include "wal2json/values/datetime.h"

namespace wal2json::command::pgoutput {

std::string_view TransactionDetails::timestamp(int64_t time) {
  if (!setup_.traits.shows_timestamps) return {};
  const bool is_utc = setup_.traits.fixes_settings;
  timestamp_.clear();
  timestamp_.put('"');
  put_timestamptz(timestamp_, time, is_utc ? 0 : offset_of_zone(time),
                  is_utc ? TimeStyle::kJson : TimeStyle::kIso);
  timestamp_.put('"');
  return timestamp_.view();
}

int32_t TransactionDetails::offset_of_zone(int64_t time) {
  const int64_t minute = time / (60 * kMicrosPerSecond);
  if (std::exchange(minute_, minute) != minute) {
    const Result found =
        sql_.query(fmt::format("SELECT extract(timezone FROM timestamptz '2000-01-01 UTC' + {} * "
                               "interval '1 min')::int AS offset",
                               minute));
    offset_ = std::stoi(found.text(0, "offset"));
  }
  return offset_;
}

uint16_t TransactionDetails::number_of(const Origin& origin) {
  if (!setup_.options.include_origin && setup_.options.filters.filtered_origins.none()) return 0;
  if (const auto known = origins_.find(origin.name); known != origins_.end()) return known->second;
  const Result found = sql_.query(
      "SELECT min(roident::int) AS number FROM pg_catalog.pg_replication_origin WHERE roname = " +
      sql_.literal(origin.name));
  return origins_[std::string(origin.name)] = static_cast<uint16_t>(found.number(0, "number"));
}

std::string begin_line(const Begin& begin) {
  HeapBuffer time;
  put_timestamptz(time, begin.time, 0, TimeStyle::kJson);
  return fmt::format(R"({{"action":"B","xid":{},"lsn":"{}","timestamp":"{}"}})", begin.xid,
                     lsn_text(begin.commit_lsn), time.view());
}

}  // namespace wal2json::command::pgoutput
