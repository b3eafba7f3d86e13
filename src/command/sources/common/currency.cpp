#include "command/sources/common/currency.h"

#include "command/pg/catalog.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kBetweenLooks = 5s;

// Format 3 goes by the database's setting, and the other formats by the session's.
constexpr const char* kLocales = R"(
SELECT current_setting('lc_monetary') AS of_session, (
  SELECT split_part(entry, '=', 2) FROM pg_catalog.pg_db_role_setting, unnest(setconfig) entry
  WHERE setrole = 0 AND split_part(entry, '=', 1) = 'lc_monetary' AND setdatabase IN (0,
    (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))
  ORDER BY setdatabase DESC LIMIT 1) AS of_database)";

// A table's row is a composite type, so one search finds the tables too.
constexpr const char* kTablesWithMoney = R"(
WITH RECURSIVE parts(whole, part) AS (
  SELECT oid, greatest(typelem, typbasetype) FROM pg_catalog.pg_type UNION ALL
  SELECT unnest(ARRAY[rngtypid, (to_jsonb(r)->>'rngmultitypid')::oid]), rngsubtype
    FROM pg_catalog.pg_range r UNION ALL
  SELECT reltype, atttypid FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
), with_money(type) AS (
  SELECT 'pg_catalog.money'::regtype::oid UNION SELECT whole FROM parts JOIN with_money ON part = type)
SELECT oid FROM pg_catalog.pg_class JOIN with_money ON reltype = type)";

std::string locale_of_money(Connection& sql, int format_version) {
  const Result locales = sql.query(kLocales);
  const std::string of_database = format_version >= 3 ? locales.text(0, "of_database") : "";
  return of_database.empty() ? locales.text(0, "of_session") : of_database;
}

// Nothing if the server can no longer use that locale.
std::optional<uint64_t> decimals_in(Connection& sql, const std::string& locale) try {
  return sql
      .query(fmt::format("SELECT pg_catalog.set_config('lc_monetary', {}, true);"
                         "SELECT scale('0'::money::numeric) AS decimals",
                         sql.literal(locale)))
      .number(0, "decimals");
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient) throw;
  return std::nullopt;
}

}  // namespace

void adopt_currency(SlotContext& session, TableNews& news) {
  const std::string today = locale_of_money(session.sql, session.settings.options.format_version());
  const std::string earlier = std::exchange(session.checkpoint.stream.currency, today);
  if (earlier.empty() || earlier == today) return;
  const std::optional<uint64_t> decimals = decimals_in(session.sql, today);
  if (decimals && decimals == decimals_in(session.sql, earlier)) return;
  for (const Oid table : oids_in(session.sql.query(kTablesWithMoney))) {
    news.outdated.try_emplace(table, "the database's currency has changed");
  }
}

int scale_of_money(Connection& sql) {
  return static_cast<int>(decimals_in(sql, locale_of_money(sql, 3)).value_or(2));
}

bool CurrencyWatch::has_changed() {
  if (Clock::now() < next_look_) return false;
  const std::string& known = session_.checkpoint.stream.currency;
  std::string today = known;
  const bool is_answered = session_.sql.try_asking(
      [&] { today = locale_of_money(session_.sql, session_.settings.options.format_version()); });
  next_look_ = is_answered ? Clock::now() + kBetweenLooks : Clock::time_point::max();
  return today != known;
}

}  // namespace wal2json::command
