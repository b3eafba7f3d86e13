#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/connection.h"
#include "support/random.h"
#include "support/random_schema.h"

namespace wal2json::test {

// Runs random transactions on a random schema: rows of every kind of change, TRUNCATE, DDL, logical
// messages, savepoints, rollbacks and replication origins. No statement is meant to fail.
class RandomWorkload {
 public:
  // The prefixes of its logical messages.
  static const std::vector<std::string>& prefixes();

  // The schema must have been made through the same connection.
  RandomWorkload(Connection& connection, Random& random, RandomSchema& schema);

  void run_transaction();

  // The ids of the replication origins that some transactions come from.
  const std::vector<std::string>& origin_ids() const { return origin_ids_; }

 private:
  void run_statement();
  void run_and_roll_back(const std::string& begin, const std::string& rollback);
  std::string value_for(const Column& column);
  std::string one_row(const Table& table);
  void insert(const Table& table);
  void update(const Table& table);
  void truncate();
  void emit_message();

  Connection& connection_;
  Random& random_;
  RandomSchema& schema_;
  std::vector<std::string> origin_names_;
  std::vector<std::string> origin_ids_;
  int64_t last_id_ = 0;
};

}  // namespace wal2json::test
