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
      : commit_(context), altered_(commit_, filters), tables_(altered_.in_all()) {}

  void look(RowPipeline& pipeline) const {
    for (const AffectedTable& affected : tables_) {
      in_passing_memory([&] {
        const auto row = read_class(affected.table);
        if (row && can_be_decoded(*row)) pipeline.current_plan(affected.table);
      });
    }
  }

 private:
  CommitViews commit_;
  AlteredObjects altered_;
  std::span<const AffectedTable> tables_;
};

}  // namespace wal2json
