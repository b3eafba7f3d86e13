// The wal2json command.

#include <malloc.h>

#include "command/app/command_line.h"
#include "command/app/subcommands.h"

namespace wal2json::command {
namespace {

int run(std::span<char* const> words) {
  const std::optional<Invocation> invocation = read_command_line(words);
  if (!invocation) return 0;
  const auto& [subcommand, has_config, settings] = *invocation;
  if (subcommand == "check") return run_check(settings);
  if (subcommand == "status") return run_status(settings);
  if (subcommand == "recopy") return run_recopy(settings);
  if (subcommand == "verify") return run_verify(settings);
  if (subcommand == "drop") return run_drop(settings);
  const std::function<Settings()> reload = [words] {
    return read_command_line(words).value().settings;
  };
  return run_stream(settings, has_config ? reload : nullptr);
}

}  // namespace
}  // namespace wal2json::command

int main(int count, char** words) {
  using namespace wal2json::command;
  // One thread allocates messages and another frees them. By default the heap would be handed back
  // to the kernel each time the queue between them runs empty.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_MMAP_THRESHOLD, 5 << 20);  // above the usual size of a piece
  mallopt(M_ARENA_MAX, 1);             // or else each job would keep freed pieces of its own
  try {
    return run(std::span(words, count).subspan(1));
  } catch (const Stopped&) {
    return 0;
  } catch (const Error& error) {
    report("error", error.what(), error.remedy);
    return error.exit_status();
  } catch (const std::exception& error) {
    report("error", error.what());
    return Error::kPermanent;
  }
}
