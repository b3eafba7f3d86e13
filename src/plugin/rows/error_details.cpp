#include "plugin/rows/error_details.h"

#include "plugin/plan/plan.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

constexpr size_t kLongestKeyValue = 200;

// A notice, a cancel, a lost connection or a lack of memory says nothing about the change in hand.
bool is_caused_by_change(int sqlstate) {
  constexpr std::array kOthers{ERRCODE_SUCCESSFUL_COMPLETION,  ERRCODE_WARNING,
                               ERRCODE_CONNECTION_EXCEPTION,   ERRCODE_TRANSACTION_ROLLBACK,
                               ERRCODE_INSUFFICIENT_RESOURCES, ERRCODE_OPERATOR_INTERVENTION};
  return std::ranges::count(kOthers, ERRCODE_TO_CATEGORY(sqlstate)) == 0;
}

// These come with a hint that is the way past them.
bool has_own_hint(int sqlstate) {
  return sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED || sqlstate == ERRCODE_STATEMENT_TOO_COMPLEX ||
         sqlstate == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

const char* list_entry(const TableName& name) {
  return quote_qualified_identifier(name.schema.data(), name.table.data());
}

const char* text_of_key_value(HeapTuple tuple, TupleDesc descriptor, int place) {
  const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, place);
  bool is_null = false;
  const Datum value = heap_getattr(tuple, place + 1, descriptor, &is_null);
  if (is_null) return "null";
  if (attribute->attlen == -1 && (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
                                  toast_raw_datum_size(value) > kLongestKeyValue)) {
    return "...";
  }
  // The server would lock a composite type to print its value.
  if (type_is_rowtype(attribute->atttypid)) return "...";
  Oid function = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(attribute->atttypid, &function, &is_varlena);
  const char* text = OidOutputFunctionCall(function, value);
  return pnstrdup(text, valid_text_length(text));
}

}  // namespace

const char* ErrorDetails::column_being_written() const {
  if (change == nullptr || change->being_written == nullptr) return nullptr;
  const int source = plan->sources[change->being_written->column];
  return NameStr(TupleDescAttr(descriptor, source)->attname);
}

// Null if the row has no key that may be shown, or if printing it is what failed.
const char* ErrorDetails::key_text() const {
  const auto key = plan->identity.key.empty() ? plan->identity.primary_key : plan->identity.key;
  const auto may_show = [&](ColumnIndex column) {
    return plan->treatments[plan->sources[column]] == Treatment::kSend &&
           (change->being_written == nullptr || change->being_written->column != column);
  };
  if (tuple == nullptr || key.empty() || !std::ranges::all_of(key, may_show)) return nullptr;
  StringInfo names = makeStringInfo();
  StringInfo values = makeStringInfo();
  for (const ColumnIndex column : key) {
    const char* comma = names->len > 0 ? ", " : "";
    const int place = plan->sources[column];
    appendStringInfo(names, "%s%s", comma, NameStr(TupleDescAttr(descriptor, place)->attname));
    appendStringInfo(values, "%s%s", comma, text_of_key_value(tuple, descriptor, place));
  }
  return psprintf("(%s)=(%s)", names->data, values->data);
}

const char* ErrorDetails::way_past(bool is_too_large) const {
  const char* table = psprintf("filter-tables=%s", list_entry(plan->sent_name));
  const char* column = column_being_written();
  if (column == nullptr) return psprintf("Read past it with the option %s.", table);
  return psprintf("Read past it with the option %sfilter-columns=%s.%s, or %s.",
                  is_too_large && can_omit_values ? "max-value-size=64MB, or " : "",
                  list_entry(plan->own_name), quote_identifier(column), table);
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
            errdetail("%s", kLimit), errhint("%s", way_past(true)));
  }
  ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
          errmsg("record is too large for a message"), errdetail("%s", kLimit),
          errhint("Leave a logical message out with \"filter-msg-prefixes\", or a table with "
                  "\"filter-tables\"."));
}

void ErrorDetails::add_context(void* details) {
  const auto& self = *static_cast<const ErrorDetails*>(details);
  if (const char* column = self.column_being_written()) {
    errcontext("writing column \"%s\" of table \"%s\".\"%s\"", column,
               self.plan->own_name.schema.data(), self.plan->own_name.table.data());
  }
  const int sqlstate = geterrcode();
  if (self.is_terse || !is_caused_by_change(sqlstate)) return;
  self.is_terse = true;  // an error in printing the key comes here too
  self.add_position();
  if (self.change != nullptr && !has_own_hint(sqlstate)) {
    errhint("%s", self.way_past(sqlstate == ERRCODE_INTERNAL_ERROR));
  }
  self.is_terse = false;
}

void ErrorDetails::add_position() const {
  if (const char* key = change != nullptr ? key_text() : nullptr) {
    errcontext("row %s of table \"%s\".\"%s\"", key, plan->own_name.schema.data(),
               plan->own_name.table.data());
  }
  if (transaction == nullptr || transaction->xid == InvalidTransactionId) return;
  if (transaction->in_progress) {
    errcontext("transaction %u, in progress", transaction->xid);
  } else {
    errcontext("transaction %u, committed at %X/%X", transaction->xid,
               static_cast<uint32>(transaction->commit_lsn >> 32),
               static_cast<uint32>(transaction->commit_lsn));
  }
}

}  // namespace wal2json
