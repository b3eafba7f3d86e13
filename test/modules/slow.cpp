// The plugin with a pause before each change, so that decoding takes long on any machine.

#include <utility>

#include "plugin/server/server.h"

namespace {

LogicalDecodeChangeCB real_change = nullptr;

void slow_change(LogicalDecodingContext* context, ReorderBufferTXN* txn, Relation relation,
                 ReorderBufferChange* change) {
  pg_usleep(1000);
  real_change(context, txn, relation, change);
}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  reinterpret_cast<LogicalOutputPluginInit>(
      load_external_function("wal2json", "_PG_output_plugin_init", true, nullptr))(callbacks);
  real_change = std::exchange(callbacks->change_cb, slow_change);
}
}
