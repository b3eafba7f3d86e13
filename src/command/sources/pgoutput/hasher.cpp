#include "command/sources/pgoutput/hasher.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "command/base/error.h"
#include "command/base/text.h"

namespace wal2json::command::pgoutput {

std::string Hasher::hash(std::string_view text) const {
  std::array<char, SHA256_DIGEST_LENGTH> bytes{};
  if (HMAC(EVP_sha256(), key_.data(), static_cast<int>(key_.size()),
           reinterpret_cast<const uint8_t*>(text.data()), text.size(),
           reinterpret_cast<uint8_t*>(bytes.data()), nullptr) == nullptr) {
    throw Error(Error::kPermanent, "OpenSSL could not hash a value");
  }
  return to_hex({bytes.data(), bytes.size()});
}

std::string Hasher::fingerprint() const {
  constexpr size_t kDigits = 16;
  return hash(std::string(1, '\0')).substr(0, kDigits);
}

}  // namespace wal2json::command::pgoutput
