#pragma once

// Finds the partition whose missing values stand for a whole tree. A partitioned table stores none,
// and of its partitions the oldest is the likeliest to have been there when a column was added.

#include "plugin/server/server.h"

namespace wal2json {

class OldestPartitions {
 public:
  // Gives `root` itself if it has no partition.
  Oid under(Oid root);

 private:
  struct Found {
    Oid root;
    Oid oldest;
  };

  // Every partition's plan asks, and a search takes time in proportion to them all. An answer is
  // checked when it is used again, so it needs no invalidation.
  std::array<Found, 61> recent_{};
};

}  // namespace wal2json
