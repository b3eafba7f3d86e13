// The configuration file.

#include "command/app/config.h"
#include "command/base/json.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

using Flags = std::vector<std::pair<std::string, std::string>>;

std::optional<Flags> flags_in(std::string_view text) try {
  static const FlagKinds kinds{{"slot", FlagKind::kValue},
                               {"jobs", FlagKind::kValue},
                               {"snapshot", FlagKind::kSwitch},
                               {"kafka", FlagKind::kList},
                               {"option", FlagKind::kList}};
  Flags flags;
  for (const auto& [name, value] : parse_config(text, "shop.toml", kinds)) {
    REQUIRE(kinds.contains(name) && is_utf8(value));
    REQUIRE(name != "snapshot" || value == "true" || value == "false");
    flags.emplace_back(name, value);
  }
  return flags;
} catch (const Error& error) {
  REQUIRE(error.kind == Error::kUsage && std::string_view(error.what()).starts_with("line "));
  return std::nullopt;
}

std::string saved_on_windows(std::string_view text) {
  std::string saved = "\uFEFF";
  for (const char byte : text) saved.append(byte == '\n' ? "\r" : "") += byte;
  return saved;
}

}  // namespace

void check_config(std::string_view input) {
  const auto has = [&](std::string_view part) { return input.find(part) != std::string::npos; };
  const std::optional<Flags> flags = flags_in(input);
  if (flags && !has("\r") && !has("\uFEFF")) REQUIRE(flags_in(saved_on_windows(input)) == flags);
  // TOML's strings are JSON's, except that DEL must be escaped.
  if (is_utf8(input) && !has("\x7f")) {
    REQUIRE(flags_in("slot = " + json::quote(input)) == Flags(1, {"slot", std::string(input)}));
  }
}

}  // namespace wal2json::command::fuzz
