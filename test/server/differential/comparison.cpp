#include "server/differential/comparison.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <sstream>
#include <vector>

#include "support/paths.h"

namespace wal2json::test {
namespace {

constexpr const char* kOracle = "wal2json_oracle";

struct Outcome {
  Messages messages;
  std::vector<Diagnostic> diagnostics;  // the warnings, then the error if there is one
  bool failed = false;
};

template <typename Read>
Outcome outcome_of(Connection& reader, const Request& request, Read read) {
  reader.exec(request.settings);
  Outcome outcome;
  std::optional<Diagnostic> error;
  try {
    outcome.messages = read();
  } catch (const SqlError& failure) {
    error = failure.diagnostic;
  }
  outcome.diagnostics = reader.take_notices();
  if (error) outcome.diagnostics.push_back(*error);
  outcome.failed = error.has_value();
  return outcome;
}

// Each read has a new connection, so that neither plugin meets what the other left in a cache.
Outcome read(const Database& database, const Slot& slot, const Request& request, Lsn end) {
  slot.wait_until_free();
  if (request.interface == Interface::kSql) {
    Connection reader = database.connect();
    return outcome_of(reader, request, [&] { return slot.through(reader).peek(request.options); });
  }
  ReplicationClient client(database.conninfo());
  return outcome_of(client.connection(), request, [&] {
    client.start(slot.name(), request.options);
    return client.read_until(end);
  });
}

// In format 1, wal2json 2.5 may put a comma before a non-transactional message. 2.6 does not.
void remove_stray_comma(std::string& data) {
  for (const std::string_view opening : {"{\"change\":[", "{\n\t\"change\": [\n\t\t"}) {
    if (data.starts_with(opening) && data[opening.size()] == ',') data.erase(opening.size(), 1);
  }
}

// We may add a detail or a hint, and the context names the slot.
bool says_as_much(const Diagnostic& ours, const Diagnostic& oracle) {
  return ours.severity == oracle.severity && ours.sqlstate == oracle.sqlstate &&
         ours.message == oracle.message &&
         (oracle.detail.empty() || ours.detail == oracle.detail) &&
         (oracle.hint.empty() || ours.hint == oracle.hint);
}

template <typename Iterator>
std::string describe(Iterator item, Iterator end) {
  if (item == end) return "nothing more";
  std::ostringstream text;
  text << *item;
  return text.str();
}

// The text around a position, and its start, which says what it is about.
std::string excerpt(const std::string& text, size_t position) {
  constexpr size_t kReach = 200;
  if (position <= 2 * kReach) return text.substr(0, position + kReach);
  return text.substr(0, kReach) + " [...] " + text.substr(position - kReach, 2 * kReach);
}

// Describes the first place where two lists part; empty if they do not.
template <typename T, typename Same>
std::string first_difference(const std::vector<T>& ours, const std::vector<T>& oracle, Same same) {
  const auto [our_item, oracle_item] = std::ranges::mismatch(ours, oracle, same);
  if (our_item == ours.end() && oracle_item == oracle.end()) return "";
  const std::string our_text = describe(our_item, ours.end());
  const std::string oracle_text = describe(oracle_item, oracle.end());
  const size_t position = std::ranges::mismatch(our_text, oracle_text).in1 - our_text.begin();
  return "\n  at item " + std::to_string(our_item - ours.begin()) +
         "\n  ours:   " + excerpt(our_text, position) +
         "\n  oracle: " + excerpt(oracle_text, position);
}

}  // namespace

Comparison::Comparison(const Database& database, Connection& connection)
    : database_(database),
      connection_(connection),
      ours_(connection),
      oracle_(connection, kOracle) {}

testing::AssertionResult Comparison::agree(const Request& request) {
  const Lsn end = flush_wal(connection_);
  const Outcome ours = read(database_, ours_, request, end);
  Outcome oracle = read(database_, oracle_, request, end);
  for (Message& message : oracle.messages) remove_stray_comma(message.data);

  totals_.messages += oracle.messages.size();
  totals_.errors += oracle.failed ? 1 : 0;
  totals_.warnings += oracle.diagnostics.size() - (oracle.failed ? 1 : 0);

  const std::string differences =
      first_difference(ours.diagnostics, oracle.diagnostics, says_as_much) +
      first_difference(ours.messages, oracle.messages, std::equal_to());
  if (differences.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "\n  through " << (request.interface == Interface::kSql ? "SQL" : "replication")
         << "\n  options: " << testing::PrintToString(request.options)
         << "\n  settings: " << request.settings << differences;
}

void Differential::SetUp() {
  if (!std::filesystem::exists(library_dir() / (std::string(kOracle) + ".so"))) {
    GTEST_SKIP() << "There is no packaged wal2json for this server to compare with";
  }
}

}  // namespace wal2json::test
