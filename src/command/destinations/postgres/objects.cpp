#include "command/destinations/postgres/objects.h"

namespace wal2json::command::postgres {
namespace {

// The server names a primary key, its index and an identity's sequence after what the table was
// called at the time. So these go by their table. What it makes for a partition goes with the
// parent.
constexpr const char* kObjects = R"(
WITH object(classid, objid) AS (
  SELECT classid, objid FROM pg_depend WHERE objid >= 16384 UNION
  SELECT tableoid, oid FROM pg_namespace UNION
  SELECT tableoid, oid FROM pg_extension UNION
  SELECT tableoid, oid FROM pg_cast WHERE oid >= 16384 UNION
  SELECT tableoid, oid FROM pg_default_acl UNION
  SELECT tableoid, oid FROM pg_foreign_data_wrapper)
SELECT classid, objid, named.type AS kind, coalesce(
    CASE WHEN k.contype = 'p' THEN 'primary key of ' || k.conrelid::regclass END,
    (SELECT format('identity of %s.%I', attrelid::regclass, attname)
     FROM pg_depend d JOIN pg_attribute ON (attrelid, attnum) = (d.refobjid, d.refobjsubid)
     WHERE (d.classid, d.objid, d.deptype) = (object.classid, s.seqrelid, 'i')),
    named.identity) AS name,
  named.identity AS own_name,
  CASE WHEN k.contypid <> 0 THEN format('ALTER DOMAIN %s DROP CONSTRAINT %I', k.contypid::regtype, k.conname)
       WHEN k.contype <> 'p' THEN format('ALTER TABLE %s DROP CONSTRAINT %I', k.conrelid::regclass, k.conname)
       WHEN k.oid IS NULL AND c.relkind IS DISTINCT FROM 'r' AND c.relkind IS DISTINCT FROM 'p'
         THEN format('DROP %s %s', named.type, named.identity) END AS removal,
  (c.relkind IN ('r', 'p', 'v', 'm', 'S') OR p.prokind IS NOT NULL OR y.oid IS NOT NULL
    OR (c.relkind IN ('i', 'I') AND NOT c.relispartition AND c.relname !~ '^wal2json_key_'
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = c.oid AND contype <> 'f'))
    OR (k.contype NOT IN ('n', 't') AND k.conparentid = 0 AND k.coninhcount = 0)
    OR (NOT g.tgisinternal AND g.tgparentid = 0))
    AND coalesce(named.schema, '') !~ '^(wal2json$|pg_)' AND named.identity !~ ' on pg_temp'
    AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (object.classid, object.objid)
                      AND (deptype = 'e' OR (deptype = 'i' AND p.oid IS NOT NULL))) AS is_compared,
  CASE WHEN {} THEN concat(
    CASE WHEN c.relkind IN ('i', 'I') THEN pg_get_indexdef(c.oid)
         WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END,
    CASE WHEN s.seqrelid IS NOT NULL THEN
      ROW(seqtypid::regtype, seqincrement, seqmin, seqmax, seqcycle)::text END,
    CASE WHEN p.prokind <> 'a' THEN pg_get_functiondef(p.oid) END,
    CASE WHEN c.relkind IN ('r', 'p') THEN ROW(c.relrowsecurity, c.relforcerowsecurity, ARRAY(
      SELECT concat(nullif(grantee, 0)::regrole, ' ', privilege_type) COLLATE "C" FROM aclexplode(c.relacl)
      WHERE grantee <> c.relowner AND privilege_type <> 'MAINTAIN' GROUP BY 1 ORDER BY 1))::text END,
    y.polcmd, y.polpermissive, y.polroles::regrole[],
    pg_get_expr(y.polqual, y.polrelid), pg_get_expr(y.polwithcheck, y.polrelid),
    pg_get_constraintdef(k.oid), pg_get_triggerdef(g.oid)) END AS definition
FROM object CROSS JOIN LATERAL pg_identify_object(classid, objid, 0) named
  LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
  LEFT JOIN pg_sequence s ON s.seqrelid = c.oid
  LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
  LEFT JOIN pg_constraint k ON (classid, objid) = (k.tableoid, k.oid)
  LEFT JOIN pg_policy y ON (classid, objid) = (y.tableoid, y.oid)
  LEFT JOIN pg_trigger g ON (classid, objid) = (g.tableoid, g.oid)
WHERE named.identity IS NOT NULL)";

// An object that is dropped at that very moment causes an internal error.
Result query_objects(Connection& sql, bool with_definitions) {
  for (int tries_left = 5;; --tries_left) {
    try {
      return sql.query(fmt::format(kObjects, with_definitions));
    } catch (const ServerError& error) {
      if (error.sqlstate != "XX000" || tries_left == 0) throw;
    }
  }
}

std::map<std::string, DatabaseObject> compared_objects(Connection& sql) {
  std::map<std::string, DatabaseObject> objects;
  for (auto& [id, object] : list_objects(sql, true)) {
    if (object.is_compared) objects[object.key()] = std::move(object);
  }
  return objects;
}

// Each major prints a view in its own way, so the target is asked to print the source's.
bool is_same_view(Connection& target, const DatabaseObject& ours, const DatabaseObject& theirs) {
  std::string printed;
  try {
    printed =
        target
            .query(fmt::format("BEGIN; CREATE TEMP VIEW wal2json_view AS {};"
                               "SELECT pg_get_viewdef('pg_temp.wal2json_view'::regclass) AS text",
                               ours.definition))
            .text(0, "text");
  } catch (const ServerError& error) {
    if (error.kind == Error::kTransient) throw;
  }
  target.query("ROLLBACK");
  return printed == theirs.definition;
}

std::string value_of(Connection& sql, const DatabaseObject& sequence) try {
  return sql.query("SELECT ROW(last_value, is_called) AS value FROM " + sequence.own_name)
      .text(0, "value");
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient) throw;
  return error.what();
}

// A stream that is running sets sequences every few seconds.
class SequenceValues {
 public:
  SequenceValues(Connection& source, Connection& target) : source_(source), target_(target) {}

  void add(const DatabaseObject& ours, const DatabaseObject& theirs) {
    pairs_.push_back({ours, theirs, value_of(source_, ours)});
  }

  void report(Milliseconds patience, std::vector<ObjectDifference>& differences) {
    const auto is_fine = [&](const Pair& pair) {
      return value_of(target_, pair.theirs) == pair.value ||
             value_of(source_, pair.ours) != pair.value;
    };
    for (const auto deadline = Clock::now() + patience;; pause_for(kTick)) {
      std::erase_if(pairs_, is_fine);
      if (pairs_.empty() || Clock::now() >= deadline) break;
    }
    for (const Pair& pair : pairs_)
      differences.push_back({"sequence", pair.ours.name, "different"});
  }

 private:
  struct Pair {
    DatabaseObject ours;
    DatabaseObject theirs;
    std::string value;
  };

  Connection& source_;
  Connection& target_;
  std::vector<Pair> pairs_;
};

}  // namespace

std::map<CatalogId, DatabaseObject> list_objects(Connection& sql, bool with_definitions) {
  const Result found = query_objects(sql, with_definitions);
  std::map<CatalogId, DatabaseObject> objects;
  for (int row = 0; row < found.rows(); ++row) {
    objects[CatalogId(found.number(row, "classid"), found.number(row, "objid"))] = {
        found.text(row, "kind"),    found.text(row, "name"),        found.text(row, "own_name"),
        found.text(row, "removal"), found.flag(row, "is_compared"), found.text(row, "definition")};
  }
  return objects;
}

std::vector<ObjectDifference> compare_objects(Connection& source, Connection& target,
                                              bool is_followed) {
  std::map<std::string, DatabaseObject> others = compared_objects(target);
  std::vector<ObjectDifference> differences;
  SequenceValues sequences(source, target);
  for (const auto& [key, ours] : compared_objects(source)) {
    const auto found = others.extract(key);
    if (found.empty()) {
      differences.push_back({ours.kind, ours.name, "missing"});
    } else if (ours.definition != found.mapped().definition &&
               !(ours.kind.ends_with("view") && is_same_view(target, ours, found.mapped()))) {
      differences.push_back({ours.kind, ours.name, "different"});
    } else if (ours.kind == "sequence") {
      sequences.add(ours, found.mapped());
    }
  }
  sequences.report(is_followed ? 12s : 0s, differences);
  for (const auto& [key, theirs] : others)
    differences.push_back({theirs.kind, theirs.name, "extra"});
  return differences;
}

}  // namespace wal2json::command::postgres
