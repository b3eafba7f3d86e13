#pragma once

// What the source's catalog says today of things that no stream carries.

#include "command/destinations/postgres/objects.h"
#include "command/destinations/postgres/postgres.h"
#include "command/destinations/postgres/records.h"

namespace wal2json::command::postgres {

// It is transient even where the source refuses a query, since that may have raced with DDL.
struct SourceFailure : Error {
  explicit SourceFailure(const Error& error) : Error(kTransient, error.what(), error.remedy) {}
};

class SourceCatalog {
 public:
  explicit SourceCatalog(const PostgresSettings& settings) : settings_(settings) {}

  Connection& sql();

  // Throws a SourceFailure, and connects again at the next call.
  Result ask(const std::string& query);

  std::string encoding() { return sql().parameter("client_encoding"); }

  // A position that is past all that the catalog has shown.
  Lsn position();

  // Of those that still exist.
  std::map<Oid, Attachment> attachments(const std::vector<Oid>& tables);

  std::map<CatalogId, DatabaseObject> objects();

  // By Column::position, the clause COLLATE of those columns that need one.
  std::map<uint64_t, std::string> collations(Oid table);

  // A domain's, as SQL. Empty if it has none.
  std::string default_of_domain(Oid domain);

  // A source describes a partitioned table only when it is altered. This makes its schema from that
  // of a partition, and so with the same columns withheld. Nothing if the two no longer fit.
  std::optional<Table> parent_like(Oid parent, const TableSchema& partition);

  // Nothing if it no longer exists.
  std::optional<TableName> name_of(Oid table);

  // As after PARTITION BY. It is empty for a table that is not partitioned, or no longer exists.
  std::string partition_key(Oid table);

  // The expression of a generated column, which no schema has. It is empty if the column no longer
  // has one, or if that speaks of columns by other names than the schema's.
  std::string computation(const TableSchema& schema, const Column& column);

  // Whether that column has one expression in the table, and another in its parent.
  bool overrides_parent(Oid table, uint64_t position);

  void look_up_delimiters(TableSchema& schema);

  // Whether these options may send a partition's rows under an ancestor's name.
  bool sends_by_root(const Options& options);

 private:
  const PostgresSettings& settings_;
  std::optional<Connection> sql_;
};

}  // namespace wal2json::command::postgres
