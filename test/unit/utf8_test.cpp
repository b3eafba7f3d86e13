#include "wal2json/json/utf8.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "support/random.h"

namespace wal2json::test {
namespace {

// Decodes each character and judges its number, which the code under test never does.
size_t by_decoding(const std::string& bytes) {
  constexpr std::array<uint32_t, 5> kLeast = {0, 1, 0x80, 0x800, 0x10000};
  size_t position = 0;
  while (position < bytes.size()) {
    const auto first = static_cast<uint8_t>(bytes[position]);
    const size_t ones = std::countl_one(first);
    const size_t length = ones == 0 ? 1 : ones;
    if (ones == 1 || ones > 4 || position + length > bytes.size()) break;
    uint32_t code = first & (0x7f >> ones);
    for (size_t index = 1; index < length; ++index) {
      const auto next = static_cast<uint8_t>(bytes[position + index]);
      if (next >> 6 != 2) return position;
      code = code << 6 | (next & 0x3f);
    }
    if (code < kLeast.at(length) || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) break;
    position += length;
  }
  return position;
}

testing::AssertionResult agrees(const std::string& bytes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());  // so the sanitizer sees a stray read
  const size_t length = valid_utf8_length({exact.data(), exact.size()});
  if (length == by_decoding(bytes)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << length << " for " << testing::PrintToString(bytes);
}

TEST(Utf8, EveryFirstTwoBytesAcrossTheEdgesOfBlocks) {
  for (const size_t before : {0, 15, 29, 30, 31, 56}) {
    for (int pair = 0; pair < 0x10000; ++pair) {
      std::string bytes(60, 'a');
      bytes[before] = static_cast<char>(pair >> 8);
      bytes[before + 1] = static_cast<char>(pair);
      if (pair >= 0xe000) bytes[before + 2] = '\x80';
      if (pair >= 0xf000) bytes[before + 3] = '\xbf';
      ASSERT_TRUE(agrees(bytes));
    }
  }
}

TEST(Utf8, OneOddByteAnywhereInLongAscii) {
  for (size_t size = 160; size < 230; ++size) {
    for (size_t position = 0; position < size; ++position) {
      for (const char byte : {'\0', '\x80', '\xc3'}) {
        std::string text(size, 'a');
        text[position] = byte;
        ASSERT_EQ(valid_utf8_length(text), position);
      }
    }
  }
}

TEST(Utf8, RandomTextThatIsCutOrDamagedAnywhere) {
  Random random;
  for (int round = 0; round < 500 * effort(); ++round) {
    std::string text;
    for (const size_t size = random.below(130); text.size() < size;) {
      text += random.pick({"a", "é", "\u0800", "€", "\ud7ff", "\ue000", "😀", "\U0010ffff"});
    }
    ASSERT_EQ(valid_utf8_length(text), text.size());
    for (size_t position = 0; position < text.size(); ++position) {
      ASSERT_TRUE(agrees(text.substr(0, position)));
      ASSERT_TRUE(agrees(text.substr(position)));
      std::string damaged = text;
      damaged[position] = random.bytes(1)[0];
      ASSERT_TRUE(agrees(damaged));
    }
  }
}

}  // namespace
}  // namespace wal2json::test
