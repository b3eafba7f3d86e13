#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>

#include "support/random.h"

namespace {

// Says how to repeat a failed test that drew random numbers.
class SeedPrinter : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    wal2json::test::seed_was_used = false;
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->Failed() || !wal2json::test::seed_was_used) return;
    std::cout << "Repeat with WAL2JSON_SEED=" << wal2json::test::seed()
              << " WAL2JSON_EFFORT=" << wal2json::test::effort() << std::endl;
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new SeedPrinter);
  return RUN_ALL_TESTS();
}
