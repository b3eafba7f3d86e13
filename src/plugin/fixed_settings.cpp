#include "plugin/fixed_settings.h"

namespace wal2json {
namespace {

constexpr auto kSettings = std::to_array<std::pair<const char*, const char*>>({
    {"TimeZone", "UTC"},
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "iso_8601"},
    {"bytea_output", "hex"},
    {"extra_float_digits", "1"},
    {"lc_monetary", "C"},
    // As an empty path, except that the reader's temporary tables cannot hide a built-in name.
    {"search_path", "pg_catalog, pg_temp"},
    {"quote_all_identifiers", "off"},
    {"standard_conforming_strings", "on"},
});

}  // namespace

void FixedSettings::apply() {
  for (const auto& [name, value] : kSettings) {
    if (std::string_view(GetConfigOption(name, false, false)) == value) continue;
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
  }
  applied_at_ = PgReloadTime;
}

}  // namespace wal2json
