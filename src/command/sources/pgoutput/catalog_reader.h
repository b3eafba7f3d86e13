#pragma once

// Reads the catalog again and again. One query gives every table's stamp, and only the tables whose
// stamps have changed are read in full.

#include "command/model/copies.h"
#include "command/sources/pgoutput/policy.h"
#include "command/sources/pgoutput/setup.h"

namespace wal2json::command::pgoutput {

struct Reading {
  std::shared_ptr<const Catalog> catalog;  // the earlier one, if nothing has changed
  Snapshot snapshot;
};

class CatalogReader {
 public:
  // The connection must have the setup's settings.
  CatalogReader(const Setup& setup, Policy& policy, Connection& sql)
      : setup_(setup), policy_(policy), sql_(sql) {}

  Reading read();

  // A column of that type, which is shown as text if it has been dropped. `types` gets what the
  // type is made of.
  ColumnFacts column_of_type(Oid type, int32_t modifier, std::vector<TypeFacts>& types);

  // The tables that have been altered since the oldest transaction that the slot may still send.
  std::set<Oid> altered_within_slot();

 private:
  const Setup& setup_;
  Policy& policy_;
  Connection& sql_;
  std::shared_ptr<const Catalog> latest_ = std::make_shared<Catalog>();
  size_t pins_judged_ = 0;
};

// Whether the catalog still has what these facts were read from.
bool is_current(const Setup& setup, const Facts& table, const Ask& ask);

}  // namespace wal2json::command::pgoutput
