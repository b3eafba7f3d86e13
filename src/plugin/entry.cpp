// What the server looks up in the library, and nothing else.

#include "plugin/server/server.h"

#include "plugin/decoding/callbacks.h"
#include "plugin/functions/functions.h"
#include "plugin/server/hash_key.h"
#include "plugin/server/read_options.h"
#include "plugin/server/versions.h"
#include "plugin/server/workarounds/setting_guard.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the server's names
#pragma GCC visibility push(default)
extern "C" {

WAL2JSON_MODULE_MAGIC;

void _PG_init() {
  wal2json::define_setting();
  wal2json::define_hash_key_setting();
  wal2json::reserve_setting_prefix("wal2json");
  wal2json::guard_against_stored_values(wal2json::kOptionsSetting);
}

void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  wal2json::register_callbacks(*callbacks);
}

PG_FUNCTION_INFO_V1(wal2json_snapshot);
Datum wal2json_snapshot(PG_FUNCTION_ARGS) {
  return wal2json::snapshot_function(fcinfo);
}

PG_FUNCTION_INFO_V1(wal2json_tables);
Datum wal2json_tables(PG_FUNCTION_ARGS) {
  return wal2json::tables_function(fcinfo);
}

PG_FUNCTION_INFO_V1(wal2json_check);
Datum wal2json_check(PG_FUNCTION_ARGS) {
  return wal2json::check_function(fcinfo);
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
