#pragma once

#include <filesystem>
#include <string>

namespace wal2json::test {

// The top of the source tree.
std::filesystem::path source_dir();

// The folder whose libraries clusters can load: WAL2JSON_LIBRARY_DIR, or else the build folder.
std::filesystem::path library_dir();

// The pg_config of the server under test: PG_CONFIG, or else the one that CMake was given.
std::string pg_config();

// The path of one of that server's programs, such as pg_recvlogical.
std::string server_program(const std::string& name);

// The whole of a file; empty if there is none.
std::string read_file(const std::filesystem::path& path);

}  // namespace wal2json::test
