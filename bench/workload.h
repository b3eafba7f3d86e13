#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/cluster.h"
#include "support/slot.h"

namespace wal2json::bench {

using namespace test;

inline const std::string kOurs = "wal2json";
inline const std::string kDebians = "wal2json_oracle";

// A plugin with its options.
struct Reader {
  std::string name;
  std::string plugin;
  Options options;
};
using Readers = std::vector<Reader>;

Reader ours(int format, Options options = {});
Reader debians(int format, Options options = {});
Reader pgoutput(const std::string& publication = "everything");
Reader binary_pgoutput();
Reader test_decoding();

// What every section is given.
struct Bench {
  Cluster& cluster;
  double scale;
  int repeats;

  Bench scaled(double factor) const { return {cluster, scale * factor, repeats}; }
  // Scaled, and rounded up to the whole transactions in which workloads write.
  int rows(int usual) const;
  int usual_rows(const std::string& workload) const;
};

// A database of its own in which load_NAME(rows) has run, and a slot for each plugin from before.
class Workload {
 public:
  // `setup` is SQL to run before the slots are made.
  Workload(Cluster& cluster, std::string name, int rows, const std::string& setup = "");

  const std::string& name() const { return name_; }
  int rows() const { return rows_; }
  const Database& database() const { return database_; }
  Connection& connection() { return connection_; }
  Lsn end() const { return end_; }

  // Runs a statement, and moves end() past it.
  void write(const std::string& sql);

  // The call that gives all of a reader's messages, or at least so many, and consumes none.
  std::string peek(const Reader& reader, const std::string& limit = "NULL") const;
  // A slot to stream from, which leaves the workload's own where it is.
  std::string copy_slot(const Reader& reader);
  void drop_slot(const std::string& slot);

  // The plugin that formats nothing, set to send as many bytes as `like` does in format 2.
  Reader floor(const Reader& like);

  // Throws unless both give the same messages, byte for byte.
  void require_same_output(const Reader& one, const Reader& other);

 private:
  std::string name_;
  int rows_;
  Database database_;
  Connection connection_;
  std::map<std::string, Slot> slots_;
  Lsn end_;
};

// The SQL that workloads with a procedure prepare_NAME need as their setup.
std::string prepare(const std::string& workload, int rows);

}  // namespace wal2json::bench
