#include "plugin/server/currency.h"

#include <clocale>

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"

extern "C" {
#include "catalog/pg_db_role_setting.h"
#include "utils/snapmgr.h"
}

namespace wal2json {
namespace {

constexpr const char* kMonetarySetting = "lc_monetary";

const char* locale_in_settings_row(HeapTuple row) {
  std::array<Datum, Natts_pg_db_role_setting> values{};
  std::array<bool, Natts_pg_db_role_setting> nulls{};
  Relation catalog = open_without_lock(DbRoleSettingRelationId);
  heap_deform_tuple(row, RelationGetDescr(catalog), values.data(), nulls.data());
  RelationClose(catalog);
  if (nulls[Anum_pg_db_role_setting_setconfig - 1]) return nullptr;

  Datum* entries = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(values[Anum_pg_db_role_setting_setconfig - 1]), TEXTOID, -1,
                    false, TYPALIGN_INT, &entries, nullptr, &count);
  for (const Datum entry : std::span(entries, static_cast<size_t>(count))) {
    char* name = nullptr;
    char* value = nullptr;
    ParseLongOption(TextDatumGetCString(entry), &name, &value);
    if (pg_strcasecmp(name, kMonetarySetting) == 0) return value;
  }
  return nullptr;
}

// What ALTER DATABASE has set, or for InvalidOid, ALTER ROLE ALL. It is today's setting even during
// decoding, since that is what a query shows older rows by.
const char* locale_set_for(Oid database) {
  const char* locale = nullptr;
  Snapshot today = RegisterSnapshot(GetNonHistoricCatalogSnapshot(DbRoleSettingRelationId));
  scan_catalog(
      DbRoleSettingRelationId, DbRoleSettingDatidRolidIndexId,
      {{Anum_pg_db_role_setting_setdatabase, database},
       {Anum_pg_db_role_setting_setrole, InvalidOid}},
      [&](HeapTuple row) { locale = locale_in_settings_row(row); }, today);
  UnregisterSnapshot(today);
  return locale;
}

// Where a role or a client has a value of its own, the server forgets that of its files.
const char* locale_of_server() {
  if (find_setting(kMonetarySetting).reset_source < PGC_S_GLOBAL) {
    return GetConfigOptionResetString(kMonetarySetting);
  }
  ConfigVariable* first = nullptr;
  ConfigVariable* last = nullptr;
  for (const char* file : std::array<const char*, 2>{ConfigFileName, PG_AUTOCONF_FILENAME}) {
    ParseConfigFile(file, false, nullptr, 0, 0, DEBUG3, &first, &last);
  }
  const char* locale = nullptr;
  for (const ConfigVariable* line = first; line != nullptr; line = line->next) {
    if (!line->ignore && pg_strcasecmp(line->name, kMonetarySetting) == 0) locale = line->value;
  }
  return locale;
}

// Nothing for a locale that this machine lacks, which the server passes over too. Its own
// PGLC_localeconv() would raise an error if the database's encoding lacks the currency's symbol.
std::optional<int> scale_in_locale(const char* name, int usual) {
  constexpr int kMostDecimals = 10;  // beyond which cash_out() takes the locale to have no currency
  const locale_t locale = name != nullptr ? newlocale(LC_MONETARY_MASK, name, nullptr) : nullptr;
  if (locale == nullptr) return std::nullopt;
  const locale_t own = uselocale(locale);
  const int digits = static_cast<unsigned char>(localeconv()->frac_digits);
  uselocale(own);
  freelocale(locale);
  return digits <= kMostDecimals ? digits : usual;
}

}  // namespace

// A session that has run SET lc_monetary = 'C' reads values back under that, and would take 1500
// yen for 150000 of the smallest unit.
Currency Currency::of_database() {
  Currency currency;
  const bool wants_c_locale =
      strcmp(locale_monetary, "C") == 0 && find_setting(kMonetarySetting).source == PGC_S_SESSION;
  if (!wants_c_locale) currency.scale_.reset();
  return currency;
}

std::optional<int> Currency::unusual_scale() {
  if (!scale_) scale_ = scale_in_locale(locale_set_for(MyDatabaseId), kUsualScale);
  if (!scale_) scale_ = scale_in_locale(locale_set_for(InvalidOid), kUsualScale);
  if (!scale_) scale_ = scale_in_locale(locale_of_server(), kUsualScale).value_or(kUsualScale);
  return scale_ != kUsualScale ? scale_ : std::nullopt;
}

}  // namespace wal2json
