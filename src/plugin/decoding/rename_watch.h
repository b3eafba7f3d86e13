#pragma once

// Builds the plans of the tables with concealed columns that a transaction alters, before it and
// after it. A column that a rename takes out from under its entry is then warned of at once, even
// in a table of which the reader has had no row.

#include "plugin/server/server.h"

#include "plugin/decoding/altered_objects.h"
#include "plugin/rows/row_pipeline.h"

namespace wal2json {

class RenameWatch {
 public:
  // Make it in the begin callback, in a memory context that lasts until the commit.
  RenameWatch(const LogicalDecodingContext* context, const Filters& filters)
      : filters_(filters), commit_(context), altered_(commit_, filters) {}

  void look_before(const ReorderBufferTXN* txn, CatalogTimeline& timeline, RowPipeline& pipeline);
  void look(RowPipeline& pipeline) const;

 private:
  bool has_concealed_column(Oid table) const;

  const Filters& filters_;
  CommitViews commit_;
  AlteredObjects altered_;
  Vector<Oid> tables_;
};

}  // namespace wal2json
