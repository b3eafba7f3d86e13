#include "command/destinations/postgres/mapping.h"

namespace wal2json::command::postgres {
namespace {

// The trigger of a key that may be deferred does no more than check it.
constexpr const char* kTriggers = R"(
WITH tree(member) AS (SELECT {0}::oid UNION SELECT relid FROM pg_partition_tree({0}))
SELECT FROM tree WHERE
  EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member AND tgenabled = 'O' AND tgconstrindid NOT IN
            (SELECT conindid FROM pg_constraint WHERE oid = tgconstraint AND contype <> 'f'
                                                  AND conindid <> 0)) OR
  EXISTS (SELECT FROM pg_rewrite WHERE ev_class = member AND ev_enabled = 'O'))";

}  // namespace

Mapping Mapping::of(Context& context, Oid table, const Relation& relation) {
  const TargetTable& record = context.tables.at(table);
  Mapping mapping{record.schema, relation.name.label(), relation.alone()};
  context.source.look_up_delimiters(mapping.schema);
  std::set<std::string> used;
  for (const command::Column& column : record.schema.columns) {
    const auto known = record.columns.find(column.position);
    const auto* found = known != record.columns.end() ? relation.column(known->second) : nullptr;
    if (found == nullptr) {
      throw Error(Error::kTable, "the target's table has no column " + in_quotes(column.name));
    }
    used.insert(found->name);
    mapping.columns.push_back({in_quotes(found->name), found->type, found->loose_type,
                               found->equals, !found->is_computed, !found->is_identity_always});
  }
  for (const Relation::Column& column : relation.columns) {
    if (!used.contains(column.name) && !column.is_computed)
      mapping.extra_columns.push_back(in_quotes(column.name));
  }
  if (context.target.is_replica()) return mapping;
  mapping.guard = fmt::format(kTriggers, relation.oid);
  mapping.remedy = context.target.grant_for_replica();
  return mapping;
}

// A materialized view's key may have them.
bool Mapping::has_sure_key() const {
  return !schema.key.empty() && std::ranges::none_of(schema.key, [&](size_t index) {
    return schema.columns[index].is_optional;
  });
}

void refuse_triggers(Target& target, const Mapping& mapping) {
  if (mapping.guard.empty() || target.read(mapping.guard).rows() == 0) return;
  throw Error(Error::kTable,
              "the target's table has a trigger, a rule or a foreign key, and the role cannot keep "
              "that from firing",
              mapping.remedy);
}

}  // namespace wal2json::command::postgres
