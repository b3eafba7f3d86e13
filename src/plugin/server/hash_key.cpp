#include "plugin/server/hash_key.h"

extern "C" {
#include "storage/fd.h"
}

namespace wal2json {
namespace {

constexpr size_t kLargestKeyFile = size_t{64} << 10;

char* key_file = nullptr;

}  // namespace

void define_hash_key_setting() {
  DefineCustomStringVariable(kHashKeySetting, "The file that holds the key for hash-columns.",
                             nullptr, &key_file, "", PGC_SUSET, 0, nullptr, nullptr, nullptr);
}

HashKey read_hash_key(const Filters& filters) {
  if (filters.hashed_columns.empty()) return {};
  if (key_file == nullptr || *key_file == '\0') return {.problem = "it is not set"};
  FILE* file = AllocateFile(key_file, PG_BINARY_R);
  if (file == nullptr) return {.problem = psprintf("its file could not be opened: %m")};
  auto* bytes = static_cast<char*>(palloc(kLargestKeyFile + 1));
  std::string_view key(bytes, fread(bytes, 1, kLargestKeyFile + 1, file));
  const char* problem = ferror(file) != 0 ? psprintf("its file could not be read: %m") : nullptr;
  FreeFile(file);

  if (problem != nullptr) return {.problem = problem};
  if (key.size() > kLargestKeyFile) return {.problem = "its file is larger than 64 kB"};
  if (key.ends_with('\n')) key.remove_suffix(key.ends_with("\r\n") ? 2 : 1);
  return {key, key.empty() ? "its file is empty" : nullptr};
}

std::string_view require_hash_key(const Filters& filters) {
  const HashKey key = read_hash_key(filters);
  if (key.problem == nullptr) return key.bytes;
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("option \"hash-columns\" needs a key from %s, but %s", kHashKeySetting, key.problem),
      errhint("%s", kHashKeyHint));
}

}  // namespace wal2json
