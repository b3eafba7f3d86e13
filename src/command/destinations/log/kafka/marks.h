#pragma once

// Tells a topic from a later one with the same name. librdkafka does not show a topic's id, and an
// end offset is not enough, since records that were aborted can take a new topic past it.
//
// A mark is a partition that had a record at offset 0 by a certain time. If the partition is empty,
// or has a younger record there, the topic was made again. Retention and compaction never do that.

#include <set>

#include "command/destinations/log/kafka/admin.h"

namespace wal2json::command::kafka {

struct Mark {
  int partition = 0;
  int64_t time = 0;  // in milliseconds since 1970
};

using Marks = std::map<std::string, Mark>;  // by topic

// Each partition must have been written to.
Marks make_marks(Admin& admin, const std::vector<Place>& places);

// The topics must exist.
std::set<std::string> find_made_again(Admin& admin, const Marks& marks);

}  // namespace wal2json::command::kafka
