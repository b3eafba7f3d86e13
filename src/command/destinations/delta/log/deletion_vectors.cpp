#include "command/destinations/delta/log/deletion_vectors.h"

#include <endian.h>
#include <zlib.h>

#include <cstring>

#include "command/base/error.h"
#include "command/destinations/delta/log/actions.h"

namespace wal2json::command::delta {
namespace {

constexpr std::string_view kZ85 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr size_t kEncodedUuidSize = 20;

// The format's magic number, the count of 32-bit bitmaps, and the first one's high bits.
constexpr std::string_view kOneBitmap{"\xd1\xd3\x39\x64\1\0\0\0\0\0\0\0\0\0\0\0", 16};

std::string big_endian(uint32_t number) {
  number = htobe32(number);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string checksum_of(std::string_view bytes) {
  return big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string to_z85(std::string_view bytes) {
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(4)) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85)
      text += kZ85[be32toh(word) / unit % 85];
  }
  return text;
}

std::string from_z85(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 5; text.remove_prefix(5)) {
    uint32_t word = 0;
    for (const char digit : text.substr(0, 5)) word = word * 85 + kZ85.find(digit);
    bytes += big_endian(word);
  }
  return bytes;
}

std::string name_for(std::string_view uuid) {
  return fmt::format("deletion_vector_{}.bin", uuid);
}

// Empty if they are not what the descriptor says.
std::string stored_bytes(Store& store, const std::string& folder, const std::string& descriptor) {
  const Json vector = Json::parse(descriptor);
  const size_t size = vector.at("sizeInBytes");
  if (vector.at("storageType") == "i") return from_z85(vector.value("pathOrInlineDv", ""));
  const std::string framed =
      store.get(folder + file_of_vector(descriptor), vector.value("offset", 0), size + 8)
          .value_or("");
  if (framed.size() != size + 8) return "";
  std::string bytes = framed.substr(4, size);
  return framed.ends_with(checksum_of(bytes)) ? bytes : "";
}

}  // namespace

RowSet read_vector(Store& store, const std::string& folder, const std::string& descriptor) {
  if (descriptor.empty()) return {};
  const std::string bytes = stored_bytes(store, folder, descriptor);
  if (!bytes.starts_with(kOneBitmap)) {
    throw Error(Error::kTable,
                store.label(folder + file_of_vector(descriptor)) + " is missing or damaged");
  }
  return RowSet::readSafe(bytes.data() + kOneBitmap.size(), bytes.size() - kOneBitmap.size());
}

std::string file_of_vector(const std::string& descriptor) {
  if (descriptor.empty() || Json::parse(descriptor).at("storageType") != "u") return "";
  const std::string text = Json::parse(descriptor).at("pathOrInlineDv");
  const size_t prefix = text.size() - std::min(text.size(), kEncodedUuidSize);
  std::string uuid = to_hex(from_z85(text.substr(prefix)));
  for (const size_t dash : {8, 13, 18, 23}) uuid.insert(std::min(dash, uuid.size()), "-");
  return (prefix > 0 ? text.substr(0, prefix) + '/' : "") + name_for(uuid);
}

std::string VectorWriter::add(RowSet& rows) {
  rows.runOptimize();
  std::string bytes(kOneBitmap);
  bytes.resize(bytes.size() + rows.getSizeInBytes());
  rows.write(bytes.data() + kOneBitmap.size());
  std::string digits = uuid_;
  std::erase(digits, '-');
  const Json descriptor{{"storageType", "u"},
                        {"pathOrInlineDv", to_z85(from_hex(digits))},
                        {"offset", bytes_.size()},
                        {"sizeInBytes", bytes.size()},
                        {"cardinality", rows.cardinality()}};
  bytes_.append(big_endian(bytes.size())).append(bytes).append(checksum_of(bytes));
  return descriptor.dump();
}

void VectorWriter::finish(Store& store, const std::string& folder) const {
  if (bytes_.size() == 1) return;
  const std::unique_ptr<Upload> upload = store.upload(folder + name_for(uuid_));
  upload->write(bytes_);
  upload->finish();
}

}  // namespace wal2json::command::delta
