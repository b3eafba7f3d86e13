#pragma once

#include <sys/types.h>

#include <cstdint>

#include "support/cluster.h"

namespace wal2json::test {

// The bytes that the plugin holds in a walsender which is streaming: its own memory contexts, and
// the decoding context with the outgoing buffer. Needs PostgreSQL 14.
int64_t plugin_memory(const Cluster& cluster, pid_t walsender);

// The most bytes that a process has had resident.
int64_t peak_resident_memory(pid_t process);

}  // namespace wal2json::test
