// Preloaded, this turns debug_discard_caches on for decoding alone: the DDL that sets a test up
// would take hours under it. For the same reason each run of the plugin gets a limited number of
// discards, enough for its first tables and rows. It also makes the warnings of assertion builds
// fatal.

#include "plugin/server/server.h"

extern "C" {
#include "executor/executor.h"
#include "replication/slot.h"
#include "replication/walsender.h"
}

#ifdef DISCARD_CACHES_ENABLED

namespace {

int discards_per_run = 0;
int discards_left = 0;

void discard(bool on) {
  discards_left = on ? discards_per_run : 0;
  debug_discard_caches = discards_left > 0;
}

void on_relation_invalidated(Datum, Oid relation) {
  if (relation == InvalidOid && discards_left > 0 && --discards_left == 0) discard(false);
}

// A nested statement, as in an output function, leaves things as they are.
void on_statement_start(QueryDesc* query, int flags) {
  standard_ExecutorStart(query, flags);
  if (MyReplicationSlot == nullptr)
    discard(strstr(query->sourceText, "pg_logical_slot_") != nullptr);
}

void on_statement_end(QueryDesc* query) {
  if (MyReplicationSlot == nullptr) discard(false);
  standard_ExecutorEnd(query);
}

// The server's checks of memory and resources only warn, and a test might not look.
bool is_finding(const ErrorData* entry) {
  constexpr std::array kSigns{" leak", "was not closed", "past chunk end", "problem in alloc set"};
  return entry->elevel == WARNING && std::ranges::any_of(kSigns, [&](const char* sign) {
           return strstr(entry->message, sign) != nullptr;
         });
}

void on_log(ErrorData* entry) {
  if (is_finding(entry)) elog(PANIC, "%s", entry->message);
  // The server logs a replication command just before it runs it.
  if (am_walsender && strstr(entry->message, "command: START_REPLICATION") != nullptr)
    discard(true);
}

}  // namespace

extern "C" void _PG_init() {
  DefineCustomIntVariable("discard_caches.per_run", "How often one run discards every cache.",
                          nullptr, &discards_per_run, 0, 0, INT_MAX, PGC_USERSET, 0, nullptr,
                          nullptr, nullptr);
  CacheRegisterRelcacheCallback(on_relation_invalidated, 0);
  ExecutorStart_hook = on_statement_start;
  ExecutorEnd_hook = on_statement_end;
  emit_log_hook = on_log;
}

#endif

extern "C" {
PG_MODULE_MAGIC;
}
