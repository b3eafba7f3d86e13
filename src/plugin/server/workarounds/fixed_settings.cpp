#include "plugin/server/workarounds/fixed_settings.h"

#include "plugin/server/versions.h"

extern "C" {
#include "parser/parser.h"
#include "utils/bytea.h"
#include "utils/float.h"
}

namespace wal2json {
namespace {

// The hook makes the server forget what it derived from the old value, which is slow to derive.
char* exchange_text(char*& variable, char* value, GucStringAssignHook hook) {
  if (strcmp(variable, value) != 0) hook(value, nullptr);
  return std::exchange(variable, value);
}

}  // namespace

FixedSettings::FixedSettings(bool wanted)
    : wanted_(wanted),
      fixed_{.time_zone = wanted ? pg_tzset("UTC") : nullptr,
             .date_style = USE_ISO_DATES,
             .date_order = DATEORDER_MDY,
             .interval_style = INTSTYLE_ISO_8601,
             .bytea_style = BYTEA_OUTPUT_HEX,
             .extra_digits = 1,
             .quote_identifiers = false,
             .standard_strings = true,
             .monetary_locale = pstrdup("C"),
             // As an empty path, except that temporary tables cannot hide a built-in name.
             .search_path = pstrdup("pg_catalog, pg_temp")} {
  if (wanted && fixed_.time_zone == nullptr) elog(ERROR, "time zone \"UTC\" not recognized");
}

FixedSettings::Values FixedSettings::exchange(const Values& values) {
  return {std::exchange(session_timezone, values.time_zone),
          std::exchange(DateStyle, values.date_style),
          std::exchange(DateOrder, values.date_order),
          std::exchange(IntervalStyle, values.interval_style),
          std::exchange(bytea_output, values.bytea_style),
          std::exchange(extra_float_digits, values.extra_digits),
          std::exchange(quote_all_identifiers, values.quote_identifiers),
          std::exchange(standard_conforming_strings, values.standard_strings),
          exchange_text(locale_monetary, values.monetary_locale, assign_locale_monetary),
          exchange_text(namespace_search_path, values.search_path, assign_search_path)};
}

}  // namespace wal2json
