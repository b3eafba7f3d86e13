// Holds the plugin's hash table against the standard library's set, under random changes.

#include <random>
#include <set>

#include "plugin/server/server.h"

#include "plugin/server/hash_table.h"

namespace wal2json {
namespace {

// Visits every entry, and removes about half of them on the way.
bool agree_while_thinning(OidSet& table, std::set<Oid>& model, std::mt19937& random) {
  const std::multiset<Oid> expected(model.begin(), model.end());
  std::multiset<Oid> visited;
  table.for_each([&](const OidEntry& entry) {
    visited.insert(entry.key);
    if (random() % 2 == 0) return;
    model.erase(entry.key);
    table.remove(entry.key);
  });
  return visited == expected;
}

int count_disagreements(uint32 seed, uint32 keys) {
  std::mt19937 random(seed);
  OidSet table(CurrentMemoryContext);
  std::set<Oid> model;
  int count = 0;
  for (uint32 step = 1; step <= 200 * keys; ++step) {
    const auto key = static_cast<Oid>(seed * keys + random() % keys);
    count += (table.find(key) != nullptr) != model.contains(key) || table.size() != model.size();
    if (random() % 4 == 0) {
      table.remove(key);
      model.erase(key);
    } else {
      count += table.find_or_add(key).key != key;
      model.insert(key);
    }
    if (step % (5 * keys) == 0) count += !agree_while_thinning(table, model, random);
  }
  return count;
}

}  // namespace
}  // namespace wal2json

extern "C" {
PG_FUNCTION_INFO_V1(hash_table_disagreements);
Datum hash_table_disagreements(PG_FUNCTION_ARGS) {
  PG_RETURN_INT32(wal2json::count_disagreements(PG_GETARG_UINT32(0), PG_GETARG_UINT32(1)));
}
}
