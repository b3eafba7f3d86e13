#include "plugin/errors.h"

#include "plugin/plan.h"

namespace wal2json {
namespace {

// Consumers match these texts.
int missing_identity_message(const Options& options, Action action, const TableName& name) {
  if (options.format_version == 1) {
    return errmsg("table \"%s\" without primary key or replica identity is nothing",
                  name.table.data());
  }
  return errmsg("no tuple identifier for %s in table \"%s\".\"%s\"",
                action == Action::kUpdate ? "UPDATE" : "DELETE", name.schema.data(),
                name.table.data());
}

int missing_identity_detail(const Plan& plan) {
  return plan.why_no_identity != nullptr ? errdetail("%s", plan.why_no_identity) : 0;
}

}  // namespace

const char* Activity::column_being_written() const {
  if (change == nullptr || !change->column_being_written) return nullptr;
  const int source = plan->sources[*change->column_being_written];
  return NameStr(TupleDescAttr(RelationGetDescr(relation), source)->attname);
}

void Activity::refuse_too_large() const {
  constexpr size_t kWorthSplitting = size_t{1} << 20;
  constexpr const char* kLimit = "The server cannot send a message of 1 GB.";
  if (earlier_bytes > kWorthSplitting) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("transaction is too large for one message"), errdetail("%s", kLimit),
            errhint("Set \"split-size\" or \"write-in-chunks\", or use \"format-version\" 2 or 3. "
                    "The setting wal2json.options gives options for a client that cannot."));
  }
  if (const char* column = column_being_written()) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("value of column \"%s\" in table \"%s\".\"%s\" is too large for a message",
                   column, plan->own_name.schema.data(), plan->own_name.table.data()),
            errdetail("%s", kLimit),
            errhint("Leave the column out with \"filter-columns\", or the table with "
                    "\"filter-tables\"."));
  }
  ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
          errmsg("record is too large for a message"), errdetail("%s", kLimit),
          errhint("Leave a logical message out with \"filter-msg-prefixes\", or a table with "
                  "\"filter-tables\"."));
}

// The catalog cannot be read here: the error may have come from reading it.
void Activity::add_error_context(void* activity) {
  const auto& self = *static_cast<const Activity*>(activity);
  if (const char* column = self.column_being_written()) {
    errcontext("writing column \"%s\" of table \"%s\".\"%s\"", column,
               self.plan->own_name.schema.data(), self.plan->own_name.table.data());
  }
}

bool admit_without_identity(const Options& options, Action action, const Plan& plan) {
  if (options.missing_identity == MissingIdentity::kEmit) return true;
  if (options.missing_identity == MissingIdentity::kError) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            missing_identity_message(options, action, plan.own_name), missing_identity_detail(plan),
            errhint("A primary key or REPLICA IDENTITY helps only later changes. To get past this "
                    "one, set \"missing-identity\" to warn or emit."));
  }
  ereport(WARNING, missing_identity_message(options, action, plan.own_name),
          missing_identity_detail(plan));
  return false;
}

}  // namespace wal2json
