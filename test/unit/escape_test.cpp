// String escaping. To be easy to build for another processor, this needs only the code under test,
// support/random.cpp, GoogleTest and nlohmann-json.

#include "wal2json/json/escape.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "support/random.h"
#include "unit/string_buffer.h"

namespace wal2json::test {
namespace {

// Past four blocks, or two of AVX2's, so that every path of each kernel meets every alignment.
constexpr size_t kLongest = 70;

// Input and output are heap blocks of exactly the promised size, where the sanitizer sees a stray
// access.
std::string escaped(Escaped (*kernel)(char*, std::string_view), std::string_view text) {
  const std::vector<char> in(text.begin(), text.end());
  std::vector<char> out(text.size() * kMaxEscapeLength + kOverrun);
  const auto [end, is_ascii] = kernel(out.data(), {in.data(), in.size()});
  EXPECT_EQ(is_ascii,
            std::ranges::all_of(text, [](uint8_t byte) { return byte > 0 && byte < 128; }));
  return {out.data(), end};
}

testing::AssertionResult kernels_agree(const std::string& text) {
  const std::string widest = escaped(escape_widest, text);
  const std::string vector = escaped(escape_vector, text);
  const std::string scalar = escaped(escape_scalar, text);
  if (widest == scalar && vector == scalar) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "widest: " << testing::PrintToString(widest)
                                     << "\nvector: " << testing::PrintToString(vector)
                                     << "\nscalar: " << testing::PrintToString(scalar);
}

// No two neighbours are alike, so a byte that is copied to the wrong place shows.
std::string plain_text(size_t size) {
  std::string text;
  while (text.size() < size) text += static_cast<char>('a' + text.size() % 26);
  return text;
}

testing::AssertionResult kernels_agree_on_every_pair(size_t size) {
  for (size_t second = 1; second < size; ++second) {
    for (size_t first = 0; first < second; ++first) {
      std::string text = plain_text(size);
      text[first] = '"';
      text[second] = '\x01';
      if (auto result = kernels_agree(text); !result) return result;
    }
  }
  return testing::AssertionSuccess();
}

std::string random_utf8(Random& random, size_t size) {
  const size_t rarity = random.pick<size_t>({1, 4, 30, 1000});
  std::string text;
  while (text.size() < size) {
    if (!random.one_in(rarity)) {
      text += random.between('#', '[');
    } else if (random.one_in(3)) {
      text += random.between('\x01', '\x1f');
    } else {
      text += random.pick({"\"", "\\", "/", " ", "\x7f", "é", "€", "\u2028", "😀"});
    }
  }
  return text;
}

TEST(Escape, SpellsEscapesAsTheServerDoes) {
  EXPECT_EQ(written(put_string, ""), R"("")");
  EXPECT_EQ(written(put_string, "\b\f\n\r\t\"\\"), R"("\b\f\n\r\t\"\\")");
  EXPECT_EQ(written(put_string, "\x01\x0b\x1f"), R"("\u0001\u000b\u001f")");
  EXPECT_EQ(written(put_string, " /'\x7fé"), "\" /'\x7fé\"");
}

TEST(Escape, DamagedTextOfAnyLengthIsMended) {
  for (const size_t size :
       {size_t{0}, size_t{5}, kLongest, Buffer::kPiece - 1, 2 * Buffer::kPiece}) {
    const std::string plain = plain_text(size);
    EXPECT_EQ(written(put_string, plain + "é\n\xe2\x82\"\xff"),
              '"' + plain + R"(é\n\ufffd\ufffd\"\ufffd")");
    EXPECT_EQ(written(put_string, "\xc3" + plain), R"("\ufffd)" + plain + '"');
    EXPECT_EQ(written(put_string, plain + '\0' + "\xff" + plain), '"' + plain + '"');
  }
}

TEST(Escape, PlainTextOfEveryLengthIsCopied) {
  for (size_t size = 0; size <= kLongest; ++size) {
    EXPECT_EQ(escaped(escape_vector, plain_text(size)), plain_text(size));
  }
}

TEST(Escape, KernelsAgreeOnEveryByteAtEveryPosition) {
  for (size_t size = 1; size <= kLongest; ++size) {
    const std::string plain = plain_text(size);
    for (size_t position = 0; position < size; ++position) {
      std::string text = plain;
      for (int byte = 0; byte < 256; ++byte) {
        text[position] = static_cast<char>(byte);
        ASSERT_TRUE(kernels_agree(text));
      }
    }
  }
}

TEST(Escape, KernelsAgreeOnEveryPairOfPositions) {
  for (size_t size = 2; size <= kLongest; ++size) ASSERT_TRUE(kernels_agree_on_every_pair(size));
}

#if defined(__SSE2__)
TEST(Escape, Avx2AgreesAcrossSeveralOfItsBlocks) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "no test reaches AVX2 on this processor";
  for (const size_t size : {95, 96, 97, 127, 128, 129, 160}) {
    ASSERT_TRUE(kernels_agree_on_every_pair(size));
    ASSERT_TRUE(kernels_agree(std::string(size, '\x01')));
  }
  for (int byte = 0; byte < 256; ++byte) {
    ASSERT_TRUE(kernels_agree(plain_text(40) + static_cast<char>(byte) + plain_text(200)));
  }
}
#endif

TEST(Escape, KernelsAgreeOnRandomBytes) {
  Random random;
  for (int round = 0; round < 5000 * effort(); ++round) {
    ASSERT_TRUE(kernels_agree(random.bytes(random.below(300))));
  }
}

TEST(Escape, TheWorstCaseFitsItsReservation) {
  for (const size_t size : {size_t{1}, kLongest, Buffer::kPiece, 2 * Buffer::kPiece + 1}) {
    EXPECT_EQ(written(put_string, std::string(size, '\x01')).size(), size * kMaxEscapeLength + 2);
  }
}

TEST(Escape, AnIndependentLibraryWritesAndReadsTheSame) {
  Random random;
  for (int round = 0; round < 1000 * effort(); ++round) {
    const size_t pieces = random.one_in(10) ? random.between<size_t>(1, 3) : 0;
    const size_t size = pieces == 0 ? random.below(200) : pieces * Buffer::kPiece - 2;
    const std::string text = random_utf8(random, size + random.below(5));
    const std::string json = written(put_string, text);
    ASSERT_EQ(json, nlohmann::json(text).dump());
    ASSERT_EQ(nlohmann::json::parse(json).get<std::string>(), text);
  }
}

}  // namespace
}  // namespace wal2json::test
