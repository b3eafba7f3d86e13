#include "plugin/functions/wait_for_writers.h"

#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"
#include "plugin/server/sendable_text.h"
#include "plugin/server/versions.h"

extern "C" {
#include "storage/lmgr.h"
#include "storage/procarray.h"
}

namespace wal2json {
namespace {

// The locks that are held while rows, or a table's partitions, change.
constexpr LOCKMASK kWriting = LOCKBIT_ON(RowExclusiveLock) | LOCKBIT_ON(ShareUpdateExclusiveLock) |
                              LOCKBIT_ON(ShareRowExclusiveLock) | LOCKBIT_ON(ExclusiveLock) |
                              LOCKBIT_ON(AccessExclusiveLock);

struct Writer {
  uint64 key;  // its virtual transaction
  Oid table;
};

void add_writer_to_error(void* description) {
  errcontext("%s", static_cast<const char*>(description));
}

void wait_for(TransactionId xid, int pid, Oid table) {
  if (!TransactionIdIsInProgress(xid)) return;
  const char* name = get_rel_name(table);
  char* description = psprintf("waiting for %s, which has written to table \"%s\"",
                               pid == 0 ? psprintf("prepared transaction %u", xid)
                                        : psprintf("transaction %u of process %d", xid, pid),
                               name != nullptr ? name_for_notice(name) : "?");
  ereport(NOTICE, errmsg("%s", description));

  ErrorContextCallback naming{error_context_stack, add_writer_to_error, description};
  error_context_stack = &naming;
  XactLockTableWait(xid, nullptr, nullptr, XLTW_None);
  error_context_stack = naming.previous;
}

}  // namespace

// The server's WaitForLockers would also wait for holders that have no xid, and so nothing to
// commit: for hours behind a VACUUM, and in a deadlock with CREATE INDEX CONCURRENTLY.
void wait_for_writers(std::span<const Oid> tables) {
  if (RecoveryInProgress()) return;  // there a commit is visible before it can be decoded
  const auto sorted = temporary_array<Oid>(tables.size());
  std::ranges::partial_sort_copy(tables, sorted);
  const LockData* all = GetLockStatusData();
  const std::span locks(all->locks, static_cast<size_t>(all->nelements));

  HashTable<Writer> writers(CurrentMemoryContext);
  for (const LockInstanceData& lock : locks) {
    const LOCKTAG& tag = lock.locktag;
    if (tag.locktag_type == LOCKTAG_RELATION && tag.locktag_field1 == MyDatabaseId &&
        (lock.holdMask & kWriting) != 0 && std::ranges::binary_search(sorted, tag.locktag_field2)) {
      writers.find_or_add(holder_of(lock)).table = tag.locktag_field2;
    }
  }
  // A transaction holds an exclusive lock on its own xid, and on those of its open savepoints.
  for (const LockInstanceData& lock : locks) {
    if (lock.locktag.locktag_type != LOCKTAG_TRANSACTION || lock.pid == MyProcPid ||
        (lock.holdMask & LOCKBIT_ON(ExclusiveLock)) == 0) {
      continue;
    }
    if (const Writer* writer = writers.find(holder_of(lock))) {
      wait_for(lock.locktag.locktag_field1, lock.pid, writer->table);
    }
  }
}

}  // namespace wal2json
