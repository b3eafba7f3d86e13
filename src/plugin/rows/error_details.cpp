#include "plugin/rows/error_details.h"

#include "plugin/plan/plan.h"

namespace wal2json {

const char* ErrorDetails::column_being_written() const {
  if (change == nullptr || change->being_written == nullptr) return nullptr;
  const int source = plan->sources[change->being_written->column];
  return NameStr(TupleDescAttr(descriptor, source)->attname);
}

void ErrorDetails::refuse_too_large() const {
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
void ErrorDetails::add_context(void* details) {
  const auto& self = *static_cast<const ErrorDetails*>(details);
  if (const char* column = self.column_being_written()) {
    errcontext("writing column \"%s\" of table \"%s\".\"%s\"", column,
               self.plan->own_name.schema.data(), self.plan->own_name.table.data());
  }
}

}  // namespace wal2json
