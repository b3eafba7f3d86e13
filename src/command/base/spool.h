#pragma once

// Texts that are put by for later, in order. Past a limit they go to a nameless file in TMPDIR.

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

#include "command/base/owned.h"

namespace wal2json::command {

class Spool {
 public:
  bool empty() const { return count_ == 0; }
  void add(std::string_view text);

  // Hands them all over, and is empty from the start: `take` may add to it again.
  void drain(const std::function<void(std::string_view)>& take);

 private:
  void spill();

  std::string memory_;  // each text follows its size
  Owned<FILE, fclose> file_;
  size_t count_ = 0;
};

}  // namespace wal2json::command
