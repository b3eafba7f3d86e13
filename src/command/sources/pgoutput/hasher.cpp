#include "command/sources/pgoutput/hasher.h"

#include "command/base/crypto.h"
#include "command/base/text.h"

namespace wal2json::command::pgoutput {

std::string Hasher::hash(std::string_view text) const {
  return to_hex(hmac_sha256(key_, text));
}

std::string Hasher::fingerprint() const {
  constexpr size_t kDigits = 16;
  return hash(std::string(1, '\0')).substr(0, kDigits);
}

}  // namespace wal2json::command::pgoutput
