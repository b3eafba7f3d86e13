#pragma once

// What a stream with some options would do with today's tables. It asks the stream's own pipeline,
// so the two cannot disagree.
//
// A plan that it has given stays as it is for as long as the preview lasts.

#include "plugin/server/server.h"

#include "plugin/functions/result_queue.h"
#include "plugin/rows/row_pipeline.h"

namespace wal2json {

// Why a table is not sent, worded as the server words its errors.
struct Objection {
  const char* reason;  // a sentence
  const char* hint;    // the option or SQL that mends it
};

class Preview {
 public:
  // It is allocated in the current memory context. `hash_key` is needed only to write values.
  static Preview& make(const Options& options, std::string_view hash_key = {});

  Preview(const Options& options, std::string_view hash_key, MemoryContext memory);

  const Options& options() const { return options_; }
  RowPipeline& pipeline() { return pipeline_; }
  ResultQueue& results() { return results_; }

  // These take a table whose changes are decoded.
  const Plan& plan_of(Relation table) { return pipeline_.lasting_plan(RelationGetRelid(table)); }
  Selection selection_of(Relation table) const { return pipeline_.selection_of(table); }

  // Explains why nothing of this relation is sent. It may be of any kind.
  Objection why_unselected(Relation relation);

 private:
  const Options& options_;
  ErrorDetails errors_;
  ResultQueue results_;
  RowPipeline pipeline_;
};

// Takes a relation for which is_decoded_table() is false.
Objection why_not_decoded(Oid relation);

// schema.table, quoted as SQL and the lists of tables need it.
const char* quoted_name(Oid relation);

}  // namespace wal2json
