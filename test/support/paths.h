#pragma once

// Reads the project's own files, for the tests that hold the docs against the code.

#include <filesystem>
#include <string>

namespace wal2json::test {

// The top of the source tree.
std::filesystem::path source_dir();

// The whole of a file; empty if there is none.
std::string read_file(const std::filesystem::path& path);

}  // namespace wal2json::test
