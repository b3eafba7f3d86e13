#pragma once

// Files and folders of a destination. A failed system call throws an Error. What is
// made here holds a database's rows, so others never get access to it.

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "command/base/owned.h"

namespace wal2json::command {

// Throws the error that errno stands for: "could not VERB PATH".
[[noreturn]] void throw_file_error(std::string_view verb, const std::string& path);

bool path_exists(const std::string& path);
std::vector<std::string> names_in(const std::string& folder);
void remove_file(const std::string& path);
void move_file(const std::string& from, const std::string& to);

class File {
 public:
  // Takes the flags of open(2). A file that it creates is for its owner alone.
  File(std::string path, int flags);

  // Makes the folder and its parents where they are missing, for their owner alone.
  static File folder(const std::string& path);

  int descriptor() const { return descriptor_.get(); }
  const std::string& path() const { return path_; }
  uint64_t size() const;

  // Whether its path still leads to it, which is not so once it has been deleted or replaced.
  bool is_in_place() const;

  // Gives the folder's group the access to this file or folder that it has to that one.
  void share_like(const File& folder) const;

  // Gives fewer bytes only at the end of the file.
  std::string read(uint64_t offset, size_t size) const;
  void write(std::string_view bytes) const;
  void cut(uint64_t length) const;
  void sync() const;

 private:
  std::string path_;
  Descriptor descriptor_;
};

}  // namespace wal2json::command
