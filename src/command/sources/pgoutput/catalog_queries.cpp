#include "command/sources/pgoutput/catalog_queries.h"

#include "command/pg/catalog.h"
#include "command/sources/pgoutput/type_oids.h"

namespace wal2json::command::pgoutput {
namespace {

// Columns that only some majors have are read through JSON. The copies that pg_repack makes count
// as unlogged, since no list of columns covers them.
constexpr std::string_view kStamps = R"(
WITH ours AS MATERIALIZED (SELECT oid, xmin, pubname FROM pg_publication WHERE pubname = ANY ({names}))
SELECT true AS is_table, c.oid, xids::text AS stamp,
  (SELECT min(age(xid)) FROM unnest(xids) xid WHERE age(xid) >= 0) AS age,
  json_build_object('oid', c.oid, 'schema', nspname, 'name', relname, 'schema_oid', n.oid,
    'is_partitioned', relkind = 'p', 'is_partition', relispartition,
    'is_logged', (relpersistence = 'p' OR relkind = 'p') AND NOT (nspname = 'repack'
      AND relname ~ '^(table|log)_[0-9]+$' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_repack')),
    'parents', parents, 'memberships', memberships) AS facts
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
  LATERAL (SELECT array_agg(inhparent ORDER BY inhseqno), array_agg(xmin ORDER BY inhseqno)
    FROM pg_inherits WHERE inhrelid = c.oid) i(parents, xids_of_parents),
  LATERAL (SELECT array_agg(r.xmin ORDER BY r.oid), json_agg(json_build_object('oid', r.oid,
      'publication', pubname, 'columns', to_jsonb(r)->'prattrs',
      'has_filter', to_jsonb(r)->>'prqual' IS NOT NULL) ORDER BY r.oid)
    FROM pg_publication_rel r JOIN ours ON ours.oid = prpubid WHERE prrelid = c.oid
  ) m(xids_of_memberships, memberships),
  LATERAL (SELECT ARRAY[c.xmin, n.xmin] || xids_of_parents || xids_of_memberships
    || ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)
    || ARRAY(SELECT xmin FROM pg_attrdef WHERE adrelid = c.oid ORDER BY adnum)
    || ARRAY(SELECT xmin FROM pg_index WHERE indrelid = c.oid AND indisunique ORDER BY indexrelid)
    || ARRAY(SELECT xmin FROM pg_partitioned_table WHERE partrelid = c.oid) OFFSET 0) s(xids)
WHERE {tables} AND relkind IN ('r', 'p') AND relpersistence <> 't'
UNION ALL
SELECT false, t.oid, (ARRAY[t.xmin, n.xmin]
    || ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid)
    || ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum)
  )::text, NULL, NULL
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = ANY ({types})
UNION ALL
SELECT false, 0, ARRAY(SELECT (xmin, {schemas})::text FROM ours p ORDER BY oid)::text, NULL, NULL)";

constexpr std::string_view kSchemasOfPublication = R"(
(SELECT json_object_agg(pnnspid, oid ORDER BY oid) FROM pg_publication_namespace WHERE pnpubid = p.oid))";

constexpr std::string_view kPublications = R"(
SELECT pubname, oid || ' ' || xmin AS stamp, puballtables, pubviaroot, pubinsert, pubupdate, pubdelete,
  pubtruncate, to_jsonb(p)->>'pubgencols' = 's' AS has_generated, {} AS schemas
FROM pg_publication p WHERE pubname = ANY ({}) ORDER BY oid)";

// For the column `a`, whose type is `t`.
constexpr std::string_view kTypeOfColumn = R"(
'type', a.atttypid, 'modifier', a.atttypmod, 'is_varlena', t.typlen = -1,
'shown_type', {shown}, 'type_name', {name})";

// pg_get_expr would lock the table that it is told of.
constexpr std::string_view kColumns = R"(
SELECT json_agg(json_build_object('name', attname, 'number', attnum, 'stamp', a.xmin, {},
  'is_required', attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
    WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum),
  'generated', attgenerated, 'identity', attidentity,
  'sources', CASE WHEN attgenerated <> '' THEN
    ARRAY(SELECT (regexp_matches(adbin, ':varattno (-?[0-9]+)', 'g'))[1]) END,
  'default', CASE WHEN attgenerated = '' THEN pg_get_expr(adbin, 0) END,
  'missing', CASE WHEN atthasmissing THEN array_to_string(attmissingval, '') END) ORDER BY attnum)
FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)";

// The collations 950 and 951 are C and POSIX, and 100 is the database's.
constexpr std::string_view kIndexes = R"(
SELECT json_agg(json_build_object('columns', (indkey::int2[])[0:indnkeyatts - 1],
  'is_primary', indisprimary, 'is_chosen', indisreplident, 'is_deferrable', NOT indimmediate,
  'is_plain', (SELECT bool_and(indoption[i] = 0 AND opcdefault AND amname = 'btree'
      AND indcollation[i] = attcollation AND (attcollation = 0 OR getdatabaseencoding() = 'UTF8'
        AND (attcollation IN (950, 951) OR attcollation = 100 AND (
          SELECT datcollate IN ('C', 'POSIX') AND coalesce(to_jsonb(d)->>'datlocprovider', 'c') = 'c'
          FROM pg_database d WHERE datname = current_database()))))
    FROM generate_series(0, indnkeyatts - 1) i JOIN pg_opclass o ON o.oid = indclass[i]
      JOIN pg_am am ON am.oid = opcmethod JOIN pg_attribute ON attrelid = c.oid AND attnum = indkey[i])
  ) ORDER BY indexrelid)
FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indislive
  AND indpred IS NULL AND indexprs IS NULL)";

// A table depends on its schema, and a partition on its parent. Money is left out, since a bound
// does not have it as the rows do.
constexpr std::string_view kDetails = R"(
SELECT c.oid, json_build_object('is_detailed', true, 'identity', relreplident, 'file', relfilenode,
  'width', relnatts, 'columns', ({}), 'indexes', ({}),
  'schema_stamp', schema_stamp, 'attachment', CASE WHEN relispartition THEN attachment END,
  'bound', pg_get_expr(relpartbound, 0), 'partition_key', partattrs::int2[],
  'default_partition', partdefid, 'has_plain_partition_key', (
    SELECT bool_and(coalesce(opcdefault AND partcollation[i] = attcollation
      AND atttypid <> 'money'::regtype, false))
    FROM generate_series(0, partnatts - 1) i JOIN pg_opclass o ON o.oid = partclass[i]
      LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = partattrs[i])) AS facts
FROM pg_class c LEFT JOIN pg_partitioned_table ON partrelid = c.oid, LATERAL (
  SELECT min(xmin::text) FILTER (WHERE refclassid = 'pg_namespace'::regclass),
    min(xmin::text) FILTER (WHERE refclassid = 'pg_class'::regclass)
  FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = 0
) d(schema_stamp, attachment)
WHERE c.oid = ANY ({}))";

constexpr std::string_view kTypes = R"(
SELECT json_agg(json_build_object('oid', t.oid, 'kind', kind,
  'delimiter', (SELECT typdelim FROM pg_type WHERE oid = t.typelem),
  'labels', (SELECT json_agg(json_build_object('name', enumlabel, 'stamp', oid || ' ' || xmin)
    ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
  'parts', (SELECT json_agg(json_build_object('field', field, 'number', number, 'type', type,
      'type_name', format_type(type, modifier)) ORDER BY number) FROM (
    SELECT attname, attnum, atttypid, atttypmod FROM pg_attribute
      WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped UNION ALL
    SELECT '', 0, typbasetype, typtypmod WHERE kind = 'd' UNION ALL
    SELECT '', 0, typelem, -1 WHERE kind = 'a' UNION ALL
    SELECT '', 0, rngsubtype, -1 FROM pg_range r WHERE kind IN ('r', 'm')
      AND t.oid IN (rngtypid, (to_jsonb(r)->>'rngmultitypid')::oid)) p(field, number, type, modifier))
  ) ORDER BY t.oid) AS facts
FROM pg_type t, LATERAL (SELECT CASE WHEN typtype = 'b' AND typoutput = 'array_out'::regproc THEN 'a'
  ELSE typtype::text END) k(kind)
WHERE t.oid = ANY ({}) AND kind NOT IN ('b', 'p'))";

// A reset or a crash empties the counters. Where there are none, any transaction is a suspect.
constexpr std::string_view kCounted = R"(
CASE WHEN current_setting('track_counts')::bool AND NOT pg_is_in_recovery() THEN
    concat_ws(' ', {}, extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()), (
      SELECT extract(epoch FROM pg_stat_get_db_stat_reset_time(d.oid))
      FROM pg_database d WHERE datname = current_database()))
  ELSE txid_current_snapshot()::text END)";

// A row of such a catalog that has come and gone leaves only a page and a count behind.
constexpr std::string_view kLifts = R"(
SELECT CASE WHEN sum(pg_relation_size(oid) + pg_stat_get_tuples_deleted(oid)) > 0 THEN {} END AS lifts
FROM unnest('{{{}}}'::regclass[]) oid)";

std::string type_of_column(const FormatTraits& traits) {
  const auto unwrapped = [](const char* of_domain, const char* own, bool is_wanted) {
    return is_wanted ? fmt::format("CASE t.typtype WHEN 'd' THEN {} ELSE {} END", of_domain, own)
                     : own;
  };
  const bool unwraps = traits.domain_unwrapping != DomainUnwrapping::kNone;
  const std::string named = unwrapped("t.typbasetype", "a.atttypid", unwraps);
  const std::string modifier = traits.type_naming == TypeNaming::kWithoutModifier
                                   ? "NULL"
                                   : unwrapped("t.typtypmod", "a.atttypmod", unwraps);
  return fmt::format(
      kTypeOfColumn,
      fmt::arg("shown",
               traits.domain_unwrapping == DomainUnwrapping::kNameAndValue ? named : "a.atttypid"),
      fmt::arg("name", traits.type_naming == TypeNaming::kInternal
                           ? fmt::format("(SELECT typname FROM pg_type WHERE oid = {})", named)
                           : fmt::format("format_type({}, {})", named, modifier)));
}

}  // namespace

CatalogQueries::CatalogQueries(const Connection& sql, const std::vector<std::string>& publications,
                               const FormatTraits& traits)
    : schemas_(sql.major() >= 15 ? kSchemasOfPublication : "NULL"),
      type_of_column_(type_of_column(traits)) {
  for (const std::string& name : publications) add_item(names_, sql.literal(name));
  names_ = fmt::format("ARRAY[{}]::name[]", names_);
}

std::string CatalogQueries::stamps(const std::set<Oid>* tables, const std::set<Oid>& types) const {
  return fmt::format(
      kStamps, fmt::arg("names", names_), fmt::arg("types", oid_array(types)),
      fmt::arg("schemas", schemas_),
      fmt::arg("tables", tables != nullptr ? fmt::format("c.oid = ANY ({})", oid_array(*tables))
                                           : fmt::format("c.oid >= {}", kFirstUserOid)));
}

std::string CatalogQueries::publications() const {
  return fmt::format(kPublications, schemas_, names_);
}

std::string CatalogQueries::details(const std::set<Oid>& tables) const {
  return fmt::format(kDetails, fmt::format(kColumns, type_of_column_), kIndexes, oid_array(tables));
}

std::string CatalogQueries::column(Oid type, int32_t modifier) const {
  return fmt::format(
      "SELECT json_build_object({}) AS facts FROM (VALUES ({}::oid, {}), ({}, -1))"
      " a(atttypid, atttypmod) JOIN pg_type t ON t.oid = atttypid ORDER BY atttypid = {} DESC",
      type_of_column_, type, modifier, oids::kText, type);
}

std::string CatalogQueries::types(const std::set<Oid>& types) {
  return fmt::format(kTypes, oid_array(types));
}

std::string CatalogQueries::changes(const std::set<Oid>& tables) {
  return fmt::format(
      "SELECT oid, {} AS changes FROM unnest({}) oid",
      fmt::format(kCounted, "pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)"),
      oid_array(tables));
}

std::string CatalogQueries::lifts(bool counts_tables) {
  return fmt::format(
      kLifts, fmt::format(kCounted, "sum(pg_stat_get_tuples_deleted(oid))"),
      counts_tables ? "pg_publication_namespace, pg_publication_rel" : "pg_publication_namespace");
}

}  // namespace wal2json::command::pgoutput
