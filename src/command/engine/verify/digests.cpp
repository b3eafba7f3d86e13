#include "command/engine/verify/digests.h"

#include <xxhash.h>

#include <numeric>

namespace wal2json::command::verify {
namespace {

// Each value's digest seeds the next, so no value can pass for a part of its neighbour.
uint64_t continue_digest(uint64_t digest, TextRow row, const std::vector<size_t>& columns) {
  for (const size_t index : columns) {
    const std::optional<std::string_view>& value = row[index];
    digest = value ? XXH3_64bits_withSeed(value->data(), value->size(), digest)
                   : XXH3_64bits_withSeed("null", 4, ~digest);
  }
  return digest;
}

// Shorter values go first, which puts whole numbers in their order.
void sort_keys(std::vector<KeyValues>& keys) {
  const auto rank = [](const std::optional<std::string>& value) {
    return std::pair(value ? value->size() : 0, value);
  };
  std::ranges::sort(keys, [&](const KeyValues& one, const KeyValues& other) {
    return std::ranges::lexicographical_compare(one, other, {}, rank, rank);
  });
}

}  // namespace

std::vector<size_t> identifying_columns(const TableSchema& schema) {
  if (!schema.key.empty()) return schema.key;
  std::vector<size_t> all(schema.columns.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

uint64_t digest_of(TextRow row, const std::vector<size_t>& columns) {
  return continue_digest(1, row, columns);
}

Digests::Digests(const TableSchema& schema, const ChangingRows& changing, std::set<size_t> examined)
    : key_(identifying_columns(schema)),
      changing_(changing),
      examined_(std::move(examined)),
      sums_(kBuckets) {
  for (size_t index = 0; index < schema.columns.size() + schema.unsent; ++index) {
    if (std::ranges::count(key_, index) == 0) other_columns_.push_back(index);
  }
}

void Digests::add(TextRow row) {
  ++rows_;
  const uint64_t key = digest_of(row, key_);
  const std::vector<size_t>* columns = &other_columns_;
  if (const auto found = changing_.find(key); found != changing_.end()) {
    const std::optional<std::vector<size_t>>& left_alone = found->second;
    if (!left_alone) return;
    columns = &*left_alone;
  }
  const uint64_t digest = continue_digest(key, row, *columns);
  sums_[key % kBuckets] += digest;
  if (!examined_.contains(key % kBuckets)) return;
  KeptRow& kept = kept_[key];
  kept.sum += digest;
  if (kept.count++ > 0) return;
  for (const size_t index : key_) kept.key.emplace_back(row[index]);
}

std::vector<size_t> Digests::buckets_unlike(const Digests& other) const {
  std::vector<size_t> buckets;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    if (sums_[bucket] != other.sums_[bucket]) buckets.push_back(bucket);
  }
  return buckets;
}

Differences Digests::differences_from(const Digests& copy) const {
  Differences found;
  for (const auto& [key, ours] : kept_) {
    const auto theirs = copy.kept_.find(key);
    if (theirs == copy.kept_.end() || theirs->second.count < ours.count) {
      found.missing.push_back(ours.key);
    } else if (theirs->second.count > ours.count) {
      found.extra.push_back(ours.key);
    } else if (theirs->second.sum != ours.sum) {
      found.different.push_back(ours.key);
    }
  }
  for (const auto& [key, theirs] : copy.kept_) {
    if (!kept_.contains(key)) found.extra.push_back(theirs.key);
  }
  for (auto* keys : {&found.missing, &found.extra, &found.different}) sort_keys(*keys);
  return found;
}

}  // namespace wal2json::command::verify
