#pragma once

// Drops the rows of unwanted tables as the server reads them, which spares it copying, queueing,
// spilling and replaying them.
//
// It drops only what the pipeline would drop later, and keeps a row whenever it is not sure. An
// answer depends on the table's file and the catalog alone, so all answers are forgotten at each
// commit that changes the catalog, and none relies on an invalidation.

#include "plugin/server/server.h"

#include "plugin/rows/row_pipeline.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"
#include "plugin/server/wal_row.h"
#include "plugin/server/workarounds/catalog_timeline.h"

namespace wal2json {

class EarlyFilter {
 public:
  EarlyFilter(const LogicalDecodingContext* context, const RowPipeline& pipeline,
              CatalogTimeline& timeline, MemoryContext memory);

  static bool is_needed(const Options& options);

  // Call it from the origin filter, for the record that the server is reading.
  bool drops_record();

 private:
  struct Answer {
    TableFile key;
    ActionSet wanted = ActionSet::all();
    bool has_toast_table = false;
  };

  const Answer* answer_for(TableFile file, SnapshotId catalog);
  bool can_afford_look_up();
  Answer look_up(TableFile file);

  const LogicalDecodingContext* context_;
  const RowPipeline& pipeline_;
  CatalogTimeline& timeline_;

  MemoryContext answers_memory_;
  std::optional<HashTable<Answer>> answers_;
  SnapshotId catalog_;  // the catalog that the answers were read from
  const Answer* latest_ = nullptr;
  int credit_;  // limits the look-ups: each row adds one, and each look-up takes many
};

}  // namespace wal2json
