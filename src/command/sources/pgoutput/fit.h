#pragma once

// A row can come before the look at the catalog that shows its table's new shape, and a later look
// can show a shape that the row never had. This makes facts that fit the row, from the Relation
// that came with it and from what is known of before and after.

#include "command/sources/pgoutput/catalog_reader.h"
#include "command/sources/pgoutput/protocol.h"

namespace wal2json::command::pgoutput {

// Whether the Relation has just what the facts lead one to expect.
bool matches(const Relation& relation, const Facts& table);

// What a row has shown that its table's description does not allow.
struct Surprise {
  std::set<int> null_columns;
};

struct Fit {
  std::vector<Facts> tables;  // those of its lineage that were not known, and then the table
  bool is_doubtful = false;   // some of it is a guess, so the table must be copied again
};

struct FitTools {
  const Setup& setup;
  Policy& policy;
  CatalogReader& reader;
  const Catalog& known;
  const Catalog* later;  // a look that has seen the row's transaction, if there is one
};

// It has no tables if the rows are not to be sent.
Fit fit_to(const Relation& relation, const FitTools& tools, const Surprise* surprise);

}  // namespace wal2json::command::pgoutput
