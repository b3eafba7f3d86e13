// wal2json stream

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/engine/engine.h"

namespace wal2json::command {
namespace {

// The destination and the metrics stay open through a reload, and the slot must stay the same.
void refuse_other_pipeline(const Settings& old, const Settings& now) {
  const auto pipeline = [](const Settings& settings) {
    return std::tie(settings.address, settings.slot, settings.format, settings.sends_truncates,
                    settings.destination, settings.state, settings.metrics_address);
  };
  if (pipeline(old) == pipeline(now)) return;
  throw Error(Error::kUsage, "a key has changed that takes a restart",
              "A reload can change option, snapshot, jobs, copy-rate, piece-size, until, no-loop "
              "and create.");
}

// A mistake in the file must not stop a stream that is running well.
void try_to_reload(const std::function<Settings()>& reload, Engine& engine, Settings& settings,
                   std::unique_ptr<Source>& source) try {
  set_reload_request(false);
  Settings now = reload();
  refuse_other_pipeline(settings, now);
  std::unique_ptr<Source> checked = open_source(now);
  engine.check(*checked);
  source = std::move(checked);
  settings = std::move(now);
  inform("the configuration has been reloaded");
} catch (const Error& error) {
  if (error.kind == Error::kTransient) {
    warn(fmt::format("the reload must wait: {}", error.what()));
    set_reload_request(true);
    return pause_for(1s);
  }
  warn(fmt::format("going on with the earlier configuration: {}", error.what()), error.remedy);
}

}  // namespace

int run_stream(Settings settings, const std::function<Settings()>& reload) {
  if (settings.slot.empty())
    throw Error(Error::kUsage, "--slot is required", "Try \"wal2json stream --help\".");
  if (settings.has_whole_schema && !settings.engine.takes_snapshots)
    throw Error(Error::kUsage, "--whole-schema needs --snapshot");
  catch_signals();
  if (reload) catch_hangup();
  Metrics metrics(
      {settings.metrics_address, settings.address, settings.slot, settings.format->version >= 3});
  std::unique_ptr<Source> source = open_source(settings);
  const std::unique_ptr<Destination> destination =
      open_destination(settings, source->database(), metrics.receiver);
  Engine engine(*destination, metrics);
  engine.check(*source);
  while (engine.run(*source, settings.engine) == Engine::Ending::kReload) {
    try_to_reload(reload, engine, settings, source);
  }
  return 0;
}

}  // namespace wal2json::command
