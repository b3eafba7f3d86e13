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

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                              reinterpret_cast<const uint8_t*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

// OpenSSL needs the padding, and makes bytes of it.
std::string from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  const size_t size = padded.size() * 3 / 4;
  padded.resize((padded.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size(), '\0');
  const int count = EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                                    reinterpret_cast<const uint8_t*>(padded.data()),
                                    static_cast<int>(padded.size()));
  return bytes.substr(0, count < 0 ? 0 : size);
}

}  // namespace wal2json::command
