#include "plugin/plan/error_hints.h"

#include "plugin/server/memory.h"
#include "plugin/server/sendable_text.h"

namespace wal2json {

std::optional<Failure> current_failure() {
  constexpr std::array kUnrelated{ERRCODE_SUCCESSFUL_COMPLETION,  ERRCODE_WARNING,
                                  ERRCODE_CONNECTION_EXCEPTION,   ERRCODE_TRANSACTION_ROLLBACK,
                                  ERRCODE_INSUFFICIENT_RESOURCES, ERRCODE_OPERATOR_INTERVENTION};
  if (std::ranges::count(kUnrelated, ERRCODE_TO_CATEGORY(geterrcode())) > 0) return std::nullopt;
  // The level and the hint can be read only from a copy of the error. CopyErrorData must not run in
  // ErrorContext, and FreeErrorData would leak a part of the copy, hence the temporary context.
  std::optional<Failure> failure;
  in_temporary_context([&] {
    const ErrorData* report = CopyErrorData();
    if (report->elevel == ERROR) failure = Failure{report->hint != nullptr};
  });
  return failure;
}

TableName table_for_notice(const TableName& name) {
  return {name_for_notice(name.schema), name_for_notice(name.table)};
}

const char* list_entry(const TableName& name) {
  return quote_qualified_identifier(name.schema.data(), name.table.data());
}

// A full stop right after a name would pass for a part of it.
const char* skip_hint(const TableName& sent_name, const char* narrower) {
  return psprintf("The option %sfilter-tables=%s gets past it.", narrower, list_entry(sent_name));
}

}  // namespace wal2json
