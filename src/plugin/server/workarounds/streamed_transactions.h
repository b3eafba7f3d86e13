#pragma once

// Repairs the server's record of a transaction that it streams in blocks.
//
// Invariant: once reassembled, a streamed transaction equals the same one sent at its commit.

#include "plugin/server/server.h"

namespace wal2json {

// Fault: a streamed message comes with only its top transaction, so one from a subtransaction that
// is rolled back would be kept. But the server also notes whose change it is replaying, unless that
// has committed by now, when it no longer matters.
// Majors: 14 and later.
// Test: test_a_subtransaction_takes_its_records_and_its_ddl_with_it.
TransactionId sender_of_message(const ReorderBufferTXN* top);

// Fault: the abort of a subtransaction is reported only if it is marked as streamed, and the server
// marks those that have changes in memory after a block. One that it read back from disk in several
// pieces has none by then, so the consumer would keep rows that were rolled back.
// Majors: 14 and later.
// Test: test_a_subtransaction_that_was_spilled_is_aborted_too.
void mark_subtransactions_as_streamed(ReorderBufferTXN* top);

// Fault: each block overwrites a transaction's origin with that of its first change, and a message
// or a change to the catalog has none. Call this while the commit or the prepare is being decoded.
// Majors: 14 and later.
// Test: test_origins_do_not_depend_on_what_starts_a_block.
void restore_origin(ReorderBufferTXN* top, const LogicalDecodingContext* context);

// Fault: between two blocks, other transactions fill the caches from a catalog without this one's
// DDL. The server leaves them so, which would give old names, and drop newly published rows.
// Majors: 14 and later.
// Test: test_a_transactions_own_ddl_holds_in_its_later_blocks.
void repeat_own_invalidations(const ReorderBufferTXN* top);

// Fault: when the server finds in the middle of a block that a subtransaction has aborted, it
// discards the rest of the block, and with it the catalog snapshots that other transactions had
// queued there. The top transaction would go on with an old catalog, and lose columns or fail for
// good.
// Majors: 14 and later.
// Test: test_an_aborted_subtransaction_hides_no_ddl_of_others.
void renew_snapshot_after_abort(ReorderBufferTXN* subtransaction,
                                const LogicalDecodingContext* context);

// Fault: the server takes it for granted that a transaction whose commit is filtered out was never
// streamed, and so reports no abort for it. Call this while such a commit is being decoded.
// Majors: 16 and later.
// Test: test_blocks_are_withdrawn_if_an_origin_filter_drops_their_transaction.
void abort_if_streamed(const LogicalDecodingContext* context);

}  // namespace wal2json
