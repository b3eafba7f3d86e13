#pragma once

// Finds the partition whose missing values stand for a whole tree. A missing value (attmissingval)
// is what a column holds in the rows from before it was added. A partitioned table stores none, and
// its oldest partition is the likeliest to have been there at the time.
//
// Every partition's plan asks, and a search takes time in proportion to them all, so answers are
// kept. A plan watches the partition that it was given. All else that can change an answer is an
// older table that joins the tree, and that is looked for here.

#include "plugin/server/server.h"

#include "plugin/server/catalog_listener.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

class OldestPartitions final : private CatalogListener {
 public:
  explicit OldestPartitions(MemoryContext context);

  // Gives `root` itself if it has no partition.
  Oid under(Oid root);

  // Takes this one for the oldest under each of its ancestors, which spares a search of all others.
  void assume(Oid partition);

  bool has_invalidations() const { return invalidated_count_ > 0; }

  // Forgets the answers that the invalidated tables have outdated, and says whether there were any.
  bool apply_invalidations();

 private:
  struct Answer {
    Oid key;  // the root
    Oid oldest;
  };

  void on_relation(Oid relation) override;
  void on_cache_row(int, uint32) override {}
  bool forget_unless_older(Oid table);

  HashTable<Answer> answers_;
  Oid newest_answer_ = InvalidOid;
  std::array<Oid, 64> invalidated_{};  // of tables that are older than that
  size_t invalidated_count_ = 0;  // past the size of `invalidated_`, any table may have changed
};

}  // namespace wal2json
