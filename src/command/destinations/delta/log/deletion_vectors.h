#pragma once

// Deletion vectors: the rows of a data file that no longer count.

#include <roaring/roaring.hh>
#include <string>

#include "command/store/store.h"

// Later releases have it in this namespace.
namespace roaring {}

namespace wal2json::command::delta {

using namespace roaring;
using RowSet = Roaring;

// These take a descriptor, as DataFile::vector.
RowSet read_vector(Store& store, const std::string& folder, const std::string& descriptor);

// Within the table's folder. It is empty if the log has the vector itself.
std::string file_of_vector(const std::string& descriptor);

// One file for all the vectors of a commit.
class VectorWriter {
 public:
  // Gives the descriptor.
  std::string add(RowSet& rows);

  void finish(Store& store, const std::string& folder) const;

 private:
  const std::string uuid_ = new_uuid();
  std::string bytes_{1};  // the format's version
};

}  // namespace wal2json::command::delta
