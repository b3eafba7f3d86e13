#include "plugin/functions/preview.h"

#include "plugin/server/catalog.h"

namespace wal2json {

Preview& Preview::make(const Options& options, std::string_view hash_key) {
  return ContextArena(CurrentMemoryContext).make<Preview>(options, hash_key, CurrentMemoryContext);
}

Preview::Preview(const Options& options, std::string_view hash_key, MemoryContext memory)
    : options_(options),
      results_(options, errors_),
      pipeline_(options, results_, errors_, memory, hash_key, TextRule(options)) {}

Objection Preview::why_unselected(Relation relation) {
  const Oid table = RelationGetRelid(relation);
  if (!is_decoded_table(table)) return why_not_decoded(table);

  const Selection selection = selection_of(relation);
  const Filters& filters = options_.filters;
  const char* name = quoted_name(selection.sent_as);
  const char* subject =
      selection.sent_as == table ? "It" : psprintf("Its rows go under the name %s, which", name);
  switch (selection.exclusion) {
    case Exclusion::kFiltered:
      return {psprintf("%s matches \"filter-tables\".", subject),
              psprintf("Take %s out of \"filter-tables\".", name)};
    case Exclusion::kFilteredByPin:
      return {psprintf("%s once had a name that matches \"filter-tables\".", subject),
              "Take that name out of \"filter-tables\"."};
    case Exclusion::kNotAdded:
      return {psprintf("%s matches no entry of \"add-tables\".", subject),
              psprintf("Add %s to \"add-tables\".", name)};
    case Exclusion::kWorkTable:
      return {"It is a work table of pg_repack or pg_squeeze.",
              "Name the table that is being rebuilt."};
    case Exclusion::kNone: break;
  }
  if (filters.publications && selection.published.actions.empty()) {
    return {"No publication in \"publication-names\" publishes it.",
            psprintf("ALTER PUBLICATION %s ADD TABLE %s;",
                     quote_identifier(filters.publications->front().c_str()), quoted_name(table))};
  }
  return {"None of its actions is sent.", "Add to \"actions\", or leave that option out."};
}

Objection why_not_decoded(Oid relation) {
  switch (get_rel_relkind(relation)) {
    case RELKIND_VIEW:
      return {"It is a view, which has no rows of its own.", "Name the tables that it reads."};
    case RELKIND_FOREIGN_TABLE:
      return {"It is a foreign table, whose changes are not in this server's WAL.",
              "Read them from the server that holds its rows."};
    case RELKIND_RELATION:
    case RELKIND_PARTITIONED_TABLE:
    case RELKIND_MATVIEW: break;
    default: return {"It is not a table.", "Name a table."};
  }
  switch (get_rel_persistence(relation)) {
    case RELPERSISTENCE_UNLOGGED:
      return {"It is an unlogged table, whose changes are not in the WAL.",
              psprintf("ALTER TABLE %s SET LOGGED;", quoted_name(relation))};
    case RELPERSISTENCE_TEMP:
      return {"It is a temporary table, whose changes are not in the WAL.",
              "Name a permanent table."};
    default: return {"It is a system table, which is never decoded.", "Name a table of your own."};
  }
}

const char* quoted_name(Oid relation) {
  const TableName name = read_table_name(relation);
  return quote_qualified_identifier(name.schema.data(), name.table.data());
}

}  // namespace wal2json
