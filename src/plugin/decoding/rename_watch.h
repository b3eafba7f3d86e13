#pragma once

// Builds the plans of the tables that a transaction alters, before it and after it. A column that a
// rename takes out from under its entry is then warned of at once, even in a table of which the
// reader has had no row.

#include "plugin/server/server.h"

#include "plugin/decoding/altered_objects.h"
#include "plugin/rows/row_pipeline.h"
#include "plugin/server/catalog.h"

namespace wal2json {

class RenameWatch {
 public:
  // Make it in the begin callback, in a memory context that lasts until the commit.
  RenameWatch(const LogicalDecodingContext* context, const Filters& filters)
      : commit_(context), altered_(commit_, filters) {}

  void look_before(const ReorderBufferTXN* txn, CatalogTimeline& timeline, RowPipeline& pipeline) {
    commit_.look_before(txn, timeline, [&] {
      tables_ = in_context(memory_, [this] { return altered_.in_all(); });
      look(pipeline);
    });
  }

  void look(RowPipeline& pipeline) const {
    for (const AffectedTable& affected : tables_) {
      CHECK_FOR_INTERRUPTS();
      in_passing_memory([&] {
        if (is_decoded_table(affected.table)) pipeline.current_plan(affected.table);
      });
    }
  }

 private:
  MemoryContext memory_ = CurrentMemoryContext;
  CommitViews commit_;
  AlteredObjects altered_;
  std::span<const AffectedTable> tables_;
};

}  // namespace wal2json
