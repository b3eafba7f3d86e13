#include "plugin/announcements.h"

#include "plugin/catalog.h"
#include "wal2json/format/format3.h"

extern "C" {
#include "common/hashfn.h"
}

namespace wal2json {
namespace {

uint64 digest_of(std::string_view text, uint64 seed) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                             static_cast<int>(text.size()), seed);
}

}  // namespace

bool Announcements::check(Plan& plan) {
  if (sent_.size() >= next_cleanup_size_) remove_dropped_tables();
  const uint64 name = digest_of(plan.sent_name.table, digest_of(plan.sent_name.schema, 0));
  const uint64 digest = digest_of(Format3::description(*plan.layout), name);
  const bool new_for_name = remember(name, digest, plan.sent_as);
  const bool new_for_oid = remember(plan.sent_as, digest, plan.sent_as);
  plan.announced_at = version_;
  return new_for_name || new_for_oid;
}

bool Announcements::remember(uint64 key, uint64 digest, Oid relation) {
  Entry& entry = sent_.find_or_add(key);
  if (entry.version >= remembered_since_) {
    if (entry.digest == digest) return false;
    ++version_;  // another plan may be relying on the R that this one replaces
  }
  entry = {key, digest, version_, relation};
  return true;
}

// An invalidation does not say whether its table was dropped. Looking each time the number of
// entries has doubled keeps both the memory and the work in proportion to the tables that exist.
void Announcements::remove_dropped_tables() {
  constexpr size_t kFewEntries = 256;
  sent_.for_each([this](const Entry& entry) {
    if (!relation_exists(entry.relation)) sent_.remove(entry.key);
  });
  ++version_;
  next_cleanup_size_ = std::max(kFewEntries, 2 * sent_.size());
}

}  // namespace wal2json
