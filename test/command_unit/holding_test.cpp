#include "command/encodings/debezium/holding.h"

#include <random>

#include "common.h"

namespace wal2json::command::debezium {
namespace {

HeldRow row_of(unsigned value, unsigned key_schema = 0) {
  return {.text = fmt::format(R"({{"v":{}}})", value), .key_schema = key_schema, .key = "{}"};
}

// The three kinds of consumer, of one key.
struct Consumers {
  void take(const HeldRow& key, const HeldRow* before, const HeldRow* after) {
    ASSERT_TRUE(before == nullptr || counted.contains(before->text));
    if (before != nullptr && --counted[before->text] == 0) counted.erase(before->text);
    if (after != nullptr && ++counted[after->text] == 0) counted.erase(after->text);
    if (before != nullptr || after != nullptr) by_value = after != nullptr ? after->text : "";
    if (after != nullptr) by_bytes[key.key_schema] = after->text;
    if (before == nullptr && after == nullptr) by_bytes.erase(key.key_schema);
  }

  std::map<std::string, int> counted;
  std::string by_value;
  std::map<unsigned, std::string> by_bytes;  // as compaction leaves it
};

TEST(Holding, HasStepsThatPutEveryConsumerRightAfterAnyEvents) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    Holding holding;
    Consumers consumers;
    for (unsigned events = random() % 7; events > 0; --events) {
      const HeldRow after = row_of(random() % 4, random() % 2);
      const bool takes_back = holding.latest() != nullptr && random() % 2 == 0;
      const HeldRow before = takes_back ? holding.rows()[random() % holding.rows().size()] : after;
      const bool adds = !takes_back || random() % 2 == 0;
      consumers.take(after, takes_back ? &before : nullptr, adds ? &after : nullptr);
      if (takes_back) holding.take_back(before.text);
      if (adds) {
        holding.add(after);
      } else {
        consumers.take(after, nullptr, nullptr);
        holding.take_tombstone(after);
      }
      holding = Holding::read(holding.bytes());
    }
    const HeldRow fresh = row_of(random() % 5, random() % 2);
    const HeldRow* wanted =
        std::array<const HeldRow*, 3>{nullptr, &fresh, holding.latest()}[random() % 3];
    for (const Step& step : holding.steps_to(wanted))
      consumers.take(*step.key, step.before, step.after);

    Consumers expected;
    if (wanted != nullptr) expected.take(*wanted, nullptr, wanted);
    ASSERT_EQ(consumers.counted, expected.counted) << "round " << round;
    ASSERT_EQ(consumers.by_value, expected.by_value) << "round " << round;
    ASSERT_EQ(consumers.by_bytes, expected.by_bytes) << "round " << round;
  }
}

TEST(Holding, ReplacesOneRowByOneUpdate) {
  Holding holding;
  holding.add(row_of(1));
  const HeldRow wanted = row_of(2);
  const std::vector<Step> steps = holding.steps_to(&wanted);
  ASSERT_EQ(steps.size(), 1U);
  EXPECT_EQ(steps[0].before->text, R"({"v":1})");
}

TEST(Holding, TakesARowWithANewNullFieldForTheSame) {
  Holding holding;
  holding.add(row_of(1));
  EXPECT_TRUE(holding.is_only({.text = R"({"v":1,"added":null})", .key = "{}"}));
  EXPECT_FALSE(holding.is_only({.text = R"({"v":1,"added":7})", .key = "{}"}));
}

}  // namespace
}  // namespace wal2json::command::debezium
