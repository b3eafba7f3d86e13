#include "support/random.h"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace wal2json::test {
namespace {

template <typename T>
T number_from_environment(const std::string& name, T minimum) {
  const char* text = std::getenv(name.c_str());
  if (text == nullptr || *text == '\0') return 1;
  T number = 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), number);
  if (error != std::errc() || *end != '\0' || number < minimum) {
    throw std::invalid_argument(name + " must be a whole number from " + std::to_string(minimum) +
                                " up, not \"" + text + '"');
  }
  return number;
}

}  // namespace

uint64_t seed() {
  return number_from_environment<uint64_t>("WAL2JSON_SEED", 0);
}

int effort() {
  return number_from_environment("WAL2JSON_EFFORT", 1);
}

Random::Random(uint64_t stream) {
  std::seed_seq sequence{seed(), seed() >> 32, stream, stream >> 32};
  engine_.seed(sequence);
  seed_was_used = true;
}

std::string Random::bytes(size_t size) {
  std::string result(size, '\0');
  for (char& byte : result) byte = static_cast<char>(bits());
  return result;
}

}  // namespace wal2json::test
