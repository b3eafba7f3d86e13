#pragma once

// Works out what pgoutput will send of a table, as the server does.

#include "command/sources/pgoutput/catalog.h"

namespace wal2json::command::pgoutput {

struct Publication {
  std::string name;
  std::string stamp;
  ActionSet actions;
  bool has_all_tables = false;
  bool is_via_root = false;
  bool has_generated_columns = false;
  std::map<Oid, Oid> schemas;  // each with its row in pg_publication_namespace
};

// Sets Facts::published, and ColumnFacts::is_published. The catalog must have its ancestors.
void resolve_publications(const std::vector<Publication>& publications, const Catalog& catalog,
                          Facts& table);

}  // namespace wal2json::command::pgoutput
