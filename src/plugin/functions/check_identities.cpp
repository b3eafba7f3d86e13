// The part of wal2json_check that finds the tables whose updates and deletes name no row.

#include "plugin/server/server.h"

#include "plugin/functions/checks.h"
#include "plugin/functions/relations.h"
#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

Oid ancestor_with_full_identity(Relation table) {
  const auto ancestors = read_ancestry(table).subspan(1);
  const auto found = std::ranges::find_if(ancestors, [](Oid ancestor) {
    return with_relation(ancestor, replica_identity_of) == ReplicaIdentity::kFull;
  });
  return found != ancestors.end() ? *found : InvalidOid;
}

const char* key_columns_kept_back(Relation table, const Plan& plan) {
  const Keys keys = read_keys(table);
  StringInfo names = makeStringInfo();
  for (const AttrNumber column : keys.identity.empty() ? keys.primary : keys.identity) {
    if (std::ranges::count(plan.sources, column - 1) > 0) continue;
    appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
                     quote_identifier(get_attname(plan.relation, column, false)));
  }
  return names->len > 0 ? names->data : nullptr;
}

void check_table(Findings& findings, Relation table, const Plan& plan) {
  if (!plan.actions.contains(Action::kUpdate) && !plan.actions.contains(Action::kDelete)) return;
  const char* name = quoted_name(plan.relation);
  const char* make_full = psprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", name);
  const auto warn = [&](const char* message, const char* hint) {
    findings.add(Severity::kWarning, name, message, hint);
  };

  const Oid parent = ancestor_with_full_identity(table);
  if (OidIsValid(parent) && replica_identity_of(table) != ReplicaIdentity::kFull) {
    return warn(psprintf("%s has REPLICA IDENTITY FULL, but its partition %s does not",
                         quoted_name(parent), name),
                make_full);
  }
  if (plan.identity.kind != Identity::kNone) return;
  const char* lost = psprintf("updates and deletes of %s will not say which row they change", name);
  if (plan.identity.why_none == nullptr && plan.identity.primary_key_is_deferrable) {
    warn(psprintf("%s: a deferrable primary key is no replica identity", lost), make_full);
  } else if (plan.identity.why_none == nullptr) {
    warn(psprintf("%s: it has no replica identity", lost),
         psprintf("Give it a primary key, or: %s", make_full));
  } else if (const char* columns = key_columns_kept_back(table, plan)) {
    warn(
        psprintf("%s: a filter withholds %s of its key", lost, columns),
        psprintf(
            "Let %s through \"filter-columns\", \"add-columns\" and the publication's column list.",
            columns));
  } else {
    warn(psprintf("%s: its key is not unique in %s", lost, quoted_name(plan.sent_as)), make_full);
  }
}

}  // namespace

void check_identities(Findings& findings, Preview& preview) {
  for_each_relation(read_decoded_tables(), [&](Relation table) {
    if (table->rd_rel->relkind != RELKIND_RELATION) return;
    preview.pipeline().step([&] { check_table(findings, table, preview.plan_of(table)); });
  });
}

}  // namespace wal2json
