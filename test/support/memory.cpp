#include "support/memory.h"

#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/paths.h"
#include "support/wait.h"

namespace wal2json::test {
namespace {

constexpr std::string_view kLevel = "LOG:  level: ";

// A context, or all that follow the hundredth child of one:
//   level: 3; NAME: 8192 total in 1 blocks; ...
//   level: 3; 42 more child contexts containing 8192 total in 1 blocks; ...
struct ContextLine {
  int level;
  std::string name;
  int64_t bytes;

  bool is_summary() const { return name.ends_with("more child contexts containing"); }
};

std::optional<ContextLine> parse(const std::string& line) {
  const size_t level = line.find(kLevel);
  const size_t total = line.find(" total in ");
  if (level == std::string::npos || total == std::string::npos) return std::nullopt;
  const size_t name = line.find("; ", level) + 2;
  const size_t bytes = line.rfind(' ', total - 1);
  return ContextLine{std::stoi(line.substr(level + kLevel.size())), line.substr(name, bytes - name),
                     std::stoll(line.substr(bytes))};
}

std::string logged_contexts(const Cluster& cluster, pid_t process) {
  const size_t start = cluster.log().size();
  cluster.connect().exec("SELECT pg_log_backend_memory_contexts($1)", {std::to_string(process)});
  std::string log;
  wait_until("the list of memory contexts", [&] {
    log = cluster.log().substr(start);
    return log.find("Grand total") != std::string::npos;
  });
  return log;
}

}  // namespace

int64_t plugin_memory(const Cluster& cluster, pid_t walsender) {
  std::istringstream log(logged_contexts(cluster, walsender));
  int64_t own = 0;
  int64_t decoding = 0;
  std::optional<int> root_level;  // while inside the plugin's tree of contexts
  for (std::string line; std::getline(log, line);) {
    const std::optional<ContextLine> context = parse(line);
    if (!context) continue;
    // A summary carries its parent's level.
    if (root_level && context->level + context->is_summary() <= *root_level) root_level.reset();
    if (!root_level && context->name.starts_with("wal2json")) root_level = context->level;
    if (root_level) own += context->bytes;
    if (context->name.starts_with("Logical decoding context")) decoding = context->bytes;
  }
  if (own == 0 || decoding == 0) throw std::runtime_error("no plugin is at work in:\n" + log.str());
  return own + decoding;
}

int64_t peak_resident_memory(pid_t process) {
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = read_file("/proc/" + std::to_string(process) + "/status");
  return std::stoll(status.substr(status.find(kField) + kField.size())) * 1024;
}

}  // namespace wal2json::test
