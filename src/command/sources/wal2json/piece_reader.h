#pragma once

// Does one task of a copy, on its job's thread: it asks the plugin for piece after piece, and takes
// the plugin's own records out of each.

#include "command/pg/copy_jobs.h"
#include "command/sources/wal2json/plugin.h"

namespace wal2json::command {

// What the snapshot with that token saw.
Snapshot snapshot_in(const std::string& token);

class PieceReader {
 public:
  // `pins` is passed on in each PieceStart.
  PieceReader(Extension extension, PluginOptions options, CopyTask task, uint64_t size, size_t pins)
      : extension_(std::move(extension)),
        options_(std::move(options)),
        task_(std::move(task)),
        size_(size),
        pins_(pins) {}

  void run(CopyJobs::Job& job);

 private:
  std::string command(const Connection& connection, bool is_first) const;
  void take_message(std::string_view message, CopyJobs::Job& job);
  void take_heading(std::string_view heading);
  void take_marker(std::string_view marker);
  void add_lines(std::string_view lines, CopyJobs::Job& job);

  Extension extension_;
  PluginOptions options_;
  CopyTask task_;  // its range is what is left
  uint64_t size_;
  size_t pins_;

  Chunk chunk_;
  PieceEnd end_;
  size_t messages_ = 0;  // of this piece
};

}  // namespace wal2json::command
