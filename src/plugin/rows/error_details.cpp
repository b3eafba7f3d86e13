#include "plugin/rows/error_details.h"

#include "plugin/plan/error_hints.h"
#include "plugin/plan/plan.h"
#include "plugin/rows/row_selector.h"
#include "plugin/server/sendable_text.h"

namespace wal2json {
namespace {

// While an error is reported, there is no telling which other characters would reach the client.
const char* in_ascii(const char* text) {
  char* shown = pstrdup(text);
  std::replace_if(
      shown, shown + strlen(shown), [](char byte) { return IS_HIGHBIT_SET(byte); }, '?');
  return shown;
}

}  // namespace

const char* ErrorDetails::column_being_written() const {
  if (change == nullptr || change->being_written == nullptr) return nullptr;
  const int source = plan->sources[change->being_written->column];
  if (!plan->shown_columns.empty()) return plan->shown_columns[source].data();
  return NameStr(TupleDescAttr(descriptor, source)->attname);
}

// Null if the row has no key that may be shown, or if printing it is what failed.
const char* ErrorDetails::key_text() const {
  if (change == nullptr || is_printing_key) return nullptr;
  const Cell* cell = change->being_written;
  if (cell != nullptr && plan->shown_key.has_place(plan->sources[cell->column])) return nullptr;
  is_printing_key = true;
  const char* text = plan->shown_key.text_in(tuple, descriptor);
  is_printing_key = false;
  return text != nullptr && notices_may_fail() ? in_ascii(text) : text;
}

const char* ErrorDetails::skip_hint_for_row() const {
  constexpr size_t kMegabytes = 64;
  const char* column = column_being_written();
  if (column == nullptr) return skip_hint(plan->shown_sent_name);
  const Cell& cell = *change->being_written;
  const bool is_large = plan->storage[plan->sources[cell.column]].kind == Storage::Kind::kVarlena &&
                        size_of_value(cell.value) > kMegabytes << 20;
  const char* by_size =
      can_omit_values && is_large ? psprintf("max-value-size=%zuMB or ", kMegabytes) : "";
  return skip_hint(plan->shown_sent_name,
                   psprintf("%sfilter-columns=%s.%s or ", by_size, list_entry(plan->shown_own_name),
                            quote_identifier(column)));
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
                   column, plan->shown_own_name.schema.data(), plan->shown_own_name.table.data()),
            errdetail("%s", kLimit), errhint("%s", skip_hint_for_row()));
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
               self.plan->shown_own_name.schema.data(), self.plan->shown_own_name.table.data());
  }
  const std::optional<Failure> failure = current_failure();
  if (!failure) return;
  self.add_position();
  if (self.change != nullptr && !failure->has_hint) errhint("%s", self.skip_hint_for_row());
}

void ErrorDetails::add_position() const {
  if (const char* key = key_text()) {
    errcontext("row %s of table \"%s\".\"%s\"", key, plan->shown_own_name.schema.data(),
               plan->shown_own_name.table.data());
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
