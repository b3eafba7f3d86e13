#include "plugin/server/workarounds/setting_guard.h"

#include "plugin/server/server.h"

extern "C" {
#include "tcop/utility.h"
#include "utils/guc_tables.h"
}

namespace wal2json {
namespace {

config_generic* guarded = nullptr;
ProcessUtility_hook_type next_hook = nullptr;

config_generic* find_setting(const char* name) {
#if PG_VERSION_NUM >= 160000
  return find_option(name, false, false, ERROR);
#else
  const std::span settings(get_guc_variables(), static_cast<size_t>(GetNumConfigOptions()));
  return *std::ranges::find(settings, std::string_view(name), &config_generic::name);
#endif
}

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
  guarded = find_setting(setting);
  next_hook = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_statement;
}

}  // namespace wal2json
