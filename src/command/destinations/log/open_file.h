#pragma once

// The file that a directory's lines are being added to. The slot forgets changes long before the
// file is finished, so it has the only copy of them, and is guarded by a checksum.

#include <future>
#include <string>
#include <string_view>

#include "command/base/checksum.h"
#include "command/base/text.h"
#include "command/destinations/log/log_file.h"
#include "command/store/files.h"

namespace wal2json::command {

// The start of a file, up to a point at which it is complete.
struct Extent {
  uint64_t length = 0;
  uint64_t checksum = 0;  // XXH3 of so many bytes

  bool operator==(const Extent&) const = default;
};

// Reads the file's first bytes. The result is shorter than `length` if the file is.
Extent read_extent(const File& file, uint64_t length);

class OpenFile {
 public:
  // It takes its group's access from `folder`, which must outlive it.
  OpenFile(const std::string& path, const File& folder, bool compress);

  uint64_t text_size() const { return text_size_; }
  Clock::duration age() const { return Clock::now() - start_; }

  void add_line(std::string_view line);

  // Makes all its lines durable. Compressed, it ends a frame there.
  Extent sync();

  // Whether it still holds what was written to it. Call it before the last sync, so that the disk
  // works meanwhile.
  bool is_intact();

  // A file that was deleted can still be read through its descriptor. This writes it anew if so,
  // and gives whether it did.
  bool restore_if_deleted();

 private:
  void end_frame();
  void sync_early();
  void wait_for_early_sync();
  void drain(bool ends_frame);
  void put(std::string_view bytes);
  Extent extent() const { return {length_, checksum_.value()}; }

  const File& folder_;
  File file_;
  Checksum checksum_;
  Compressor compressor_;
  std::string buffer_;
  Clock::time_point start_ = Clock::now();
  uint64_t text_size_ = 0;
  uint64_t drained_text_size_ = 0;
  uint64_t synced_length_ = 0;
  uint64_t length_ = 0;
  uint64_t written_back_ = 0;
  uint64_t synced_early_ = 0;
  std::future<void> early_sync_;  // its destructor waits, so it must follow the file
};

}  // namespace wal2json::command
