#include "support/paths.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/process.h"

namespace wal2json::test {
namespace {

std::string environment_or(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

}  // namespace

std::filesystem::path source_dir() {
  return SOURCE_DIR;
}

std::filesystem::path library_dir() {
  return environment_or("WAL2JSON_LIBRARY_DIR", BUILD_DIR);
}

std::string pg_config() {
  return environment_or("PG_CONFIG", PG_CONFIG);
}

std::string server_program(const std::string& name) {
  static const std::string bindir = run({pg_config(), "--bindir"});
  return bindir + '/' + name;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

}  // namespace wal2json::test
