#include "support/paths.h"

#include <fstream>
#include <sstream>

namespace wal2json::test {

std::filesystem::path source_dir() {
  return SOURCE_DIR;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

}  // namespace wal2json::test
