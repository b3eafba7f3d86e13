// The program is started through a link named TARGET_fuzzer, which chooses the target.

#include "targets.h"

#include <cerrno>
#include <map>

void wal2json::fuzz::check(std::string_view input) {
  using namespace command::fuzz;
  using Targets = std::map<std::string_view, void (*)(std::string_view)>;
  static const auto target = Targets{
      {"changes_fuzzer", check_changes},       {"checkpoint_fuzzer", check_checkpoint},
      {"config_fuzzer", check_config},         {"json_fuzzer", check_json},
      {"quantities_fuzzer", check_quantities}, {"state_fuzzer", check_state},
      {"values_fuzzer", check_values},         {"pgoutput_fuzzer", check_pgoutput},
  }[program_invocation_short_name];
  REQUIRE(target != nullptr);
  target(input);
}
