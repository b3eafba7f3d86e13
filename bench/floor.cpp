// The floor: an output plugin that formats nothing, and so shows what decoding costs by itself.
// It sends "change-size" constant bytes for each change, and "boundary-size" at begin and commit.

extern "C" {
#include "postgres.h"

#include "commands/defrem.h"
#include "replication/logical.h"

PG_MODULE_MAGIC;
void _PG_output_plugin_init(OutputPluginCallbacks* callbacks);
}

namespace {

int change_size;
int boundary_size;

void send_spaces(LogicalDecodingContext* context, int size) {
  if (size == 0) return;
  OutputPluginPrepareWrite(context, true);
  StringInfo out = context->out;
  enlargeStringInfo(out, size);
  memset(out->data + out->len, ' ', size);
  out->len += size;
  OutputPluginWrite(context, true);
}

void start(LogicalDecodingContext* context, OutputPluginOptions* options, bool) {
  options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
  for (int i = 0; i < list_length(context->output_plugin_options); ++i) {
    auto* option = list_nth_node(DefElem, context->output_plugin_options, i);
    int& size = strcmp(option->defname, "change-size") == 0 ? change_size : boundary_size;
    size = atoi(defGetString(option));
  }
}

}  // namespace

void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  callbacks->startup_cb = start;
  callbacks->begin_cb = [](auto* context, auto...) { send_spaces(context, boundary_size); };
  callbacks->change_cb = [](auto* context, auto...) { send_spaces(context, change_size); };
  callbacks->commit_cb = [](auto* context, auto...) { send_spaces(context, boundary_size); };
}
