#pragma once

// Running another program, and the nameless files by which it is given secrets and archives.

#include <map>
#include <string>
#include <vector>

#include "command/base/owned.h"

namespace wal2json::command {

// It is in memory, other programs that this one runs can open it, and no kill leaves it behind.
class NamelessFile {
 public:
  explicit NamelessFile(std::string_view content = "");

  std::string path() const;
  std::string content() const;
  int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
};

struct Finished {
  static constexpr int kNotFound = 127;

  int status = 0;
  std::string output;
  std::string errors;
};

// The program is looked for in PATH. It ends with this process, or when that is asked to stop.
Finished run_program(const std::vector<std::string>& words,
                     const std::map<std::string, std::string>& environment = {});

// Gives its exit status. It writes where this process does, and at a stop has a few seconds to end.
int run_with_input(const std::vector<std::string>& words, std::string_view input);

}  // namespace wal2json::command
