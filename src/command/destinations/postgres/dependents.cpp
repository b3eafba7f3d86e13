#include "command/destinations/postgres/dependents.h"

#include "command/destinations/postgres/objects.h"

namespace wal2json::command::postgres {
namespace {

// Any other dependent is a part of a table that the source has changed in the same way.
std::set<std::string> foreign_views(Context& context) {
  const Result views = context.target.read(
      "SELECT type || ' ' || identity AS key FROM pg_class, pg_identify_object(tableoid, oid, 0)"
      " WHERE relkind IN ('v', 'm') AND oid >= 16384 AND relpersistence <> 't'");
  std::set<std::string> keys;
  for (int row = 0; row < views.rows(); ++row) {
    if (!context.brought.contains(views.text(row, "key"))) keys.insert(views.text(row, "key"));
  }
  return keys;
}

// `ids` is a query with the columns "classid" and "objid".
void drop_those_brought(Context& context, const std::string& ids) {
  if (!context.owns_schema()) return;
  const Result found = context.target.read(ids);
  if (found.rows() == 0) return;
  const auto objects = list_objects(context.target.connection(), false);
  for (int row = 0; row < found.rows(); ++row) {
    const auto object =
        objects.find(CatalogId(found.number(row, "classid"), found.number(row, "objid")));
    if (object == objects.end() || !context.brought.contains(object->second.key())) continue;
    context.target.attempt([&] { drop_with_dependents(context, object->second.removal); });
  }
}

}  // namespace

void drop_with_dependents(Context& context, const std::string& drop) {
  const Rejection rejection = context.target.attempt(drop);
  if (!rejection) return;
  if (!context.owns_schema()) throw ServerError(*rejection);
  const std::set<std::string> views = foreign_views(context);
  context.target.write(drop + " CASCADE");
  if (foreign_views(context) != views) throw ServerError(*rejection);
}

// A view depends on a column through its rule.
void drop_dependents_of(Context& context, const Relation& table, const std::string& column) {
  drop_those_brought(
      context,
      fmt::format(
          R"(SELECT DISTINCT (CASE WHEN r.oid IS NULL THEN classid ELSE refclassid END)::oid AS classid,
               coalesce(ev_class, objid) AS objid
             FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
               LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, rulename) = (classid, objid, '_RETURN')
               LEFT JOIN pg_constraint k ON (k.tableoid, k.oid) = (classid, objid)
             WHERE refclassid = 'pg_class'::regclass AND attname = {1}
               AND (refobjid = {0} OR refobjid IN (SELECT relid FROM pg_partition_tree({0})))
               AND (r.oid IS NOT NULL OR classid IN ('pg_policy'::regclass, 'pg_trigger'::regclass)
                    OR contype = 'c'))",
          table.oid, context.target.literal(column)));
}

// One may depend on another, so it goes round until no more can go.
void drop_retired_objects(Context& context) {
  if (!context.owns_schema()) return;
  std::set<std::string> retired = context.brought;
  for (const auto& [id, object] : context.source.objects()) retired.erase(object.key());
  if (retired.empty()) return;
  std::vector<std::string> removals;
  for (const auto& [id, object] : list_objects(context.target.connection(), false)) {
    if (retired.contains(object.key())) removals.push_back(object.removal);
  }
  const auto is_dropped = [&](const std::string& sql) { return !context.target.attempt(sql); };
  while (std::erase_if(removals, is_dropped) > 0) continue;
}

void drop_unvalidated_checks(Context& context, const Relation& table) {
  drop_those_brought(context,
                     fmt::format("SELECT tableoid AS classid, oid AS objid FROM pg_constraint"
                                 " WHERE conrelid = {} AND contype = 'c' AND NOT convalidated",
                                 table.oid));
}

}  // namespace wal2json::command::postgres
