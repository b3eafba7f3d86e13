#include "plugin/server/workarounds/setting_guard.h"

#include "plugin/server/server.h"

#include "plugin/server/versions.h"

extern "C" {
#include "tcop/utility.h"
}

namespace wal2json {
namespace {

config_generic* guarded = nullptr;
ProcessUtility_hook_type next_hook = nullptr;

// Assigning it to the hook supplies the Arguments, which differ between the majors.
template <typename... Arguments>
void on_statement(PlannedStmt* statement, Arguments... arguments) {
  const Node* command = statement->utilityStmt;
  if (!IsA(command, AlterDatabaseSetStmt) && !IsA(command, AlterRoleSetStmt)) {
    return next_hook(statement, arguments...);
  }
  guarded->context = PGC_SUSET;
  PG_TRY();
  { next_hook(statement, arguments...); }
  PG_FINALLY();
  { guarded->context = PGC_USERSET; }
  PG_END_TRY();
}

}  // namespace

void guard_against_stored_values(const char* setting) {
  guarded = &find_setting(setting);
  next_hook = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_statement;
}

}  // namespace wal2json
