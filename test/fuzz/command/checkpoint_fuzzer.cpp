// A checkpoint's entries, one NAME=VALUE to a line.

#include "command/model/checkpoint.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

std::optional<Checkpoint> read_checkpoint(std::string_view input) try {
  Entries entries;
  for (const std::string_view line : split(input, '\n')) {
    const size_t sign = line.find('=');
    entries[std::string(line.substr(0, sign))] = line.substr(sign + 1);
  }
  return Checkpoint::read(entries);
} catch (const Error& error) {
  REQUIRE(error.kind == Error::kPermanent);
  return std::nullopt;
}

}  // namespace

// It is stored over another one, of which nothing may be left.
void check_checkpoint(std::string_view input) {
  const std::optional<Checkpoint> checkpoint = read_checkpoint(input);
  if (!checkpoint) return;
  Checkpoint stored;
  Entries entries = stored.update_to({.position = 1,
                                      .stream = {.slot = "other"},
                                      .tables = {{1, {}}, {16384, {}}, {20000, {}}},
                                      .tokens = {{"abc", {}}},
                                      .pins = {{"other", {}}}});
  apply_changes(entries, stored.update_to(*checkpoint));
  REQUIRE(stored == *checkpoint);
  REQUIRE(Checkpoint::read(entries) == *checkpoint);
  REQUIRE(stored.update_to(*checkpoint).size() == 1);
}

}  // namespace wal2json::command::fuzz
