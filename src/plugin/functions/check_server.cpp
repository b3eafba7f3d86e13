// The part of wal2json_check that looks at the server's settings.

#include "plugin/server/server.h"

#include "plugin/functions/checks.h"

extern "C" {
#include "executor/spi.h"
#include "replication/walsender.h"
#include "utils/varlena.h"
}

namespace wal2json {
namespace {

void check_wal_level(Findings& findings) {
  if (wal_level >= WAL_LEVEL_LOGICAL) return;
  findings.add(Severity::kError, "wal_level", "wal_level is not logical, so no slot can be read",
               "ALTER SYSTEM SET wal_level = logical; then restart the server.");
}

// Older minor releases have no such setting, and allow every plugin.
void check_allowed_plugins(Findings& findings) {
  constexpr const char* kSetting = "output_plugin_libraries";
  const char* value = GetConfigOption(kSetting, true, false);
  List* plugins = NIL;
  if (value == nullptr || !SplitGUCList(pstrdup(value), ',', &plugins)) return;
  StringInfo others = makeStringInfo();
  for (int index = 0; index < list_length(plugins); ++index) {
    const auto* plugin = static_cast<const char*>(list_nth(plugins, index));
    if (std::string_view(plugin) == "wal2json") return;
    appendStringInfo(others, "%s, ", quote_literal_cstr(plugin));
  }
  findings.add(Severity::kError, kSetting, "output_plugin_libraries does not list wal2json",
               psprintf("ALTER SYSTEM SET %s = %s'wal2json'; SELECT pg_reload_conf();", kSetting,
                        superuser() ? others->data : "..., "));
}

int64 rows_of(const char* view) {
  SPI_connect();
  SPI_execute(psprintf("SELECT FROM pg_catalog.%s", view), true, 0);
  const auto count = static_cast<int64>(SPI_processed);
  SPI_finish();
  return count;
}

// A consumer that has its slot needs no free one, and one that polls in SQL needs no sender.
void check_room(Findings& findings, const char* what, const char* view, const char* setting,
                int limit) {
  if (rows_of(view) < limit) return;
  findings.add(Severity::kWarning, setting,
               psprintf("no %s is free: %s is %d", what, setting, limit),
               psprintf("ALTER SYSTEM SET %s = %d; then restart the server. Or free one of those "
                        "in %s.",
                        setting, limit + 10, view));
}

}  // namespace

void check_server(Findings& findings) {
  check_wal_level(findings);
  check_allowed_plugins(findings);
  check_room(findings, "replication slot", "pg_replication_slots", "max_replication_slots",
             max_replication_slots);
  check_room(findings, "WAL sender", "pg_stat_replication", "max_wal_senders", max_wal_senders);
}

}  // namespace wal2json
