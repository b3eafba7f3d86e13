#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report.h"
#include "support/replication.h"
#include "workload.h"

namespace wal2json::bench {

struct Result {
  Reader reader;
  Series seconds;
  double output_bytes = 0;  // through SQL only

  std::string nanoseconds_for_each(int rows) const;
};
using Results = std::vector<Result>;

// Readers take turns, so that a slow spell of the machine falls on all of them.
// The backend's CPU time for a peek at the whole workload.
Results time_sql(Workload& workload, const Readers& readers, int repeats);
// The wall time that pg_recvlogical takes to write the whole workload to /dev/null.
Results time_pg_recvlogical(Workload& workload, const Readers& readers, int repeats);

// A walsender on a copy of the workload's slot, whose messages are thrown away.
class Stream {
 public:
  Stream(Workload& workload, const Reader& reader);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Reads up to the workload's end.
  void catch_up();
  // Reads up to the message that ends a transaction in format 3.
  void read_to_commit();
  void close();

  pid_t walsender() { return client_.connection().backend_pid(); }
  const std::string& slot() const { return slot_; }

 private:
  Workload& workload_;
  std::string slot_;
  ReplicationClient client_;
};

struct Memory {
  double peak_resident;  // of the whole walsender
  double held;           // by our plugin at the end; 0 for the others
};

Memory measure_memory(const Cluster& cluster, Workload& workload, const Reader& reader);

}  // namespace wal2json::bench
