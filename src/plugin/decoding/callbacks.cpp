#include "plugin/decoding/callbacks.h"

#include "plugin/decoding/run.h"
#include "plugin/decoding/startup_checks.h"
#include "plugin/server/read_options.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

// The only way to the run, so that no callback can meet a missing one. While a slot is created
// there is none, yet the server asks about origins and reports prepared transactions that abort.
template <typename Work>
void with_run(LogicalDecodingContext* context, Work work) {
  if (auto* run = static_cast<Run*>(context->output_plugin_private)) work(*run);
}

void on_startup(LogicalDecodingContext* context, OutputPluginOptions* output, bool creating_slot) {
  output->output_type = OUTPUT_PLUGIN_TEXTUAL_OUTPUT;
  if (creating_slot) {
    limit_features(context, false, true);
    return;  // nothing is sent, so no option matters
  }
  const Options& options = read_options(context->output_plugin_options, context->context);
  check_at_startup(context, options);
  output->receive_rewrites = options.follows_schema;
  limit_features(context, options.stream_changes, options.two_phase);

  MemoryContext memory =
      AllocSetContextCreate(context->context, "wal2json", ALLOCSET_DEFAULT_SIZES);
  context->output_plugin_private =
      in_context(memory, [&] { return &ContextArena(memory).make<Run>(context, options, memory); });
}

// Each makes a callback of a member function. Assigning it to a pointer supplies the Arguments.
template <auto kMember, typename... Arguments>
void to_run(LogicalDecodingContext* context, Arguments... arguments) {
  with_run(context, [&](Run& run) { run.perform([&] { (run.*kMember)(arguments...); }); });
}

template <auto kMember, typename... Arguments>
void to_transactions(LogicalDecodingContext* context, Arguments... arguments) {
  with_run(context,
           [&](Run& run) { run.perform([&] { (run.transactions().*kMember)(arguments...); }); });
}

bool on_origin(LogicalDecodingContext* context, RepOriginId origin) {
  bool skipped = false;
  with_run(context, [&](Run& run) { skipped = run.skips_record(origin); });
  return skipped;
}

void on_shutdown(LogicalDecodingContext* context) {
  with_run(context, [](Run& run) { run.shutdown(); });
}

}  // namespace

void register_callbacks(OutputPluginCallbacks& callbacks) {
  callbacks.startup_cb = on_startup;
  callbacks.shutdown_cb = on_shutdown;
  callbacks.filter_by_origin_cb = on_origin;
  callbacks.begin_cb = to_run<&Run::begin>;
  callbacks.change_cb = to_run<&Run::change>;
  callbacks.truncate_cb = to_run<&Run::truncate>;
  callbacks.message_cb = to_run<&Run::message>;
  callbacks.commit_cb = to_run<&Run::commit>;
#if WAL2JSON_HAS_STREAMING
  callbacks.stream_start_cb = to_transactions<&Transactions::stream_start>;
  callbacks.stream_change_cb = to_run<&Run::change>;
  callbacks.stream_truncate_cb = to_run<&Run::truncate>;
  callbacks.stream_message_cb = to_run<&Run::message>;
  callbacks.stream_stop_cb = to_transactions<&Transactions::stream_stop>;
  callbacks.stream_abort_cb = to_transactions<&Transactions::stream_abort>;
  callbacks.stream_commit_cb = to_transactions<&Transactions::stream_commit>;
  callbacks.stream_prepare_cb = to_transactions<&Transactions::stream_prepare>;
  callbacks.begin_prepare_cb = to_transactions<&Transactions::begin_prepare>;
  callbacks.prepare_cb = to_transactions<&Transactions::prepare>;
  callbacks.commit_prepared_cb = to_transactions<&Transactions::commit_prepared>;
  callbacks.rollback_prepared_cb = to_transactions<&Transactions::rollback_prepared>;
#endif
}

}  // namespace wal2json
