#pragma once

// Reads the catalog as of the WAL record that the server is reading, before anything is replayed.
//
// Fault: the server gives a plugin the catalog only while it replays a transaction, and by then it
// has copied, queued and perhaps spilled every row. So this sets up what a replay does.
// Majors: all.
// Test: test/server/filtering/test_early_filter.py.
//
// Invariant: what is read here is what the replay of that record will read, provided that its
// transaction has not changed the catalog itself.

#include "plugin/server/server.h"

#include "plugin/server/workarounds/catalog_timeline.h"

namespace wal2json {

// Identifies the catalog that the record being read would be replayed under. It is empty while the
// server has no snapshot yet, or if VACUUM may have removed rows of that catalog.
std::optional<SnapshotId> catalog_of_record(const LogicalDecodingContext* context);

// Whether the record's transaction, or any subtransaction of it, may have changed the catalog.
bool may_have_changed_catalog(const LogicalDecodingContext* context);

// Calls `read` under that catalog. What it allocates in the current memory context is then freed.
void read_catalog_of_record(const LogicalDecodingContext* context, CatalogTimeline& timeline,
                            void (*read)(void*), void* argument);

template <typename Read>
void read_catalog_of_record(const LogicalDecodingContext* context, CatalogTimeline& timeline,
                            Read read) {
  read_catalog_of_record(
      context, timeline, [](void* self) { (*static_cast<Read*>(self))(); }, &read);
}

}  // namespace wal2json
