#pragma once

// The subcommands, each of which has a file of its own. They give the exit status, or throw.

#include <functional>

#include "command/app/settings.h"

namespace wal2json::command {

// `reload` reads the settings again at SIGHUP. It is empty if there is no configuration file.
int run_stream(Settings settings, const std::function<Settings()>& reload);

int run_check(const Settings& settings);
int run_status(const Settings& settings);
int run_recopy(const Settings& settings);
int run_verify(Settings settings);
int run_drop(const Settings& settings);

}  // namespace wal2json::command
