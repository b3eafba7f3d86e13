#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <string>

#include "support/server_test.h"

namespace wal2json::test {

enum class Interface { kSql, kReplication };

// What a reader asks for.
struct Request {
  Interface interface = Interface::kSql;
  Options options;
  std::string settings = "RESET ALL";  // SET statements
};

// A slot of ours and one of the oracle's, Debian's wal2json 2.5, that see the same changes.
class Comparison {
 public:
  Comparison(const Database& database, Connection& connection);

  // Whether both send the same messages at the same positions, with the same warnings and error.
  testing::AssertionResult agree(const Request& request);

  // How much the oracle has sent so far, to show that there was something to compare.
  struct Totals {
    size_t messages = 0;
    size_t warnings = 0;
    size_t errors = 0;
  };
  const Totals& totals() const { return totals_; }

 private:
  const Database& database_;
  Connection& connection_;
  Slot ours_;
  Slot oracle_;
  Totals totals_;
};

// Skips its tests on a server for which there is no oracle.
class Differential : public ServerTest {
 protected:
  void SetUp() override;
};

}  // namespace wal2json::test
