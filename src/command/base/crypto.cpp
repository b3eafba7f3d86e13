#include "command/base/crypto.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "command/base/error.h"

namespace wal2json::command {
namespace {

// `compute` is given the room for the digest, and gives null if it has failed.
std::string digest_by(const auto& compute) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (compute(reinterpret_cast<uint8_t*>(digest.data())) != nullptr) return digest;
  throw Error(Error::kPermanent, "OpenSSL could not hash a value");
}

}  // namespace

std::string sha256(std::string_view bytes) {
  return digest_by([&](uint8_t* digest) {
    return SHA256(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), digest);
  });
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  return digest_by([&](uint8_t* digest) {
    return HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), digest, nullptr);
  });
}

}  // namespace wal2json::command
