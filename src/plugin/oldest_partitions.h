#pragma once

#include "plugin/server.h"

namespace wal2json {

// A partitioned table stores no missing values. Of its partitions the oldest is the likeliest to
// have been there when a column was added.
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
