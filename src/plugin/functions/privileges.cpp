#include "plugin/functions/privileges.h"

#include "plugin/server/catalog.h"

extern "C" {
#include "utils/acl.h"
#include "utils/rls.h"
}

namespace wal2json {
namespace {

// `table` is the leaf or one of its ancestors.
bool may_read_through(Oid table, Relation leaf, const Plan& plan) {
  const Oid user = GetUserId();
  if (pg_class_aclcheck(table, user, ACL_SELECT) == ACLCHECK_OK) return true;
  // A row filter may read any column, and even the number of rows is not for everyone.
  const AclMaskHow how = plan.row_filter != nullptr ? ACLMASK_ALL : ACLMASK_ANY;
  return pg_attribute_aclcheck_all(table, user, ACL_SELECT, how) == ACLCHECK_OK &&
         std::ranges::all_of(plan.sources, [&](int source) {
           const AttrNumber column =
               same_attribute_in(table, TupleDescAttr(RelationGetDescr(leaf), source));
           return pg_attribute_aclcheck(table, column, user, ACL_SELECT) == ACLCHECK_OK;
         });
}

}  // namespace

void require_select(Relation leaf, const Plan& plan) {
  for (const Oid table : read_ancestry(plan.relation)) {
    if (may_read_through(table, leaf, plan)) return refuse_row_security(table);
  }
  aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(leaf));
}

void require_right_to_hash() {
  if (superuser() || has_rolreplication(GetUserId())) return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("using the key of \"hash-columns\" needs a role with REPLICATION"));
}

void refuse_row_security(Oid table) {
  if (check_enable_rls(table, InvalidOid, true) != RLS_ENABLED) return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("row-level security could hide rows of table \"%s\" from the snapshot",
                 get_rel_name(table)),
          errdetail("The stream sends every row, so the copy must have every row too."),
          errhint("Use a role with BYPASSRLS."));
}

}  // namespace wal2json
