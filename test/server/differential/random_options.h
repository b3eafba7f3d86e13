#pragma once

#include <string>
#include <vector>

#include "server/differential/comparison.h"
#include "support/random.h"
#include "support/random_schema.h"

namespace wal2json::test {

// What the changes hold, so that filters can match some of it.
struct Vocabulary {
  std::vector<TableName> tables;
  std::vector<std::string> origin_ids;
  bool primary_key_is_identity = false;
};

// Valid options that wal2json 2.5 knows, less the uses that docs/compatibility.md lists as
// different, with random reader settings and either interface.
Request random_request(Random& random, const Vocabulary& vocabulary);

}  // namespace wal2json::test
