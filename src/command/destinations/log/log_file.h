#pragma once

// A log file's name, and its bytes: the lines as they are, or in zstd's frames.

#include <zstd.h>

#include <functional>
#include <string>

#include "command/base/owned.h"

namespace wal2json::command {

std::string log_file_name(uint64_t number, bool is_compressed);

// 0 for the name of any other file.
uint64_t log_file_number(std::string_view name);

class Compressor {
 public:
  explicit Compressor(bool is_on);

  // With `ends_frame`, all that `put` has been given can be read.
  void pass(std::string_view text, bool ends_frame,
            const std::function<void(std::string_view)>& put);

 private:
  Owned<ZSTD_CCtx, ZSTD_freeCCtx> context_;
  std::string output_;
};

}  // namespace wal2json::command
