#include "wal2json/filter/snapshot_token.h"

#include <algorithm>
#include <charconv>
#include <concepts>
#include <limits>

namespace wal2json {
namespace {

constexpr uint8_t kVersion = 1;
constexpr uint8_t kMoreBytes = 0x80;  // in each byte of a varint but its last
constexpr int kBitsInByte = 7;

// FNV-1a, which notices any one wrong byte.
class Checksum {
 public:
  void add(uint8_t byte) { value_ = (value_ ^ byte) * 16777619U; }
  uint32_t value() const { return value_; }

 private:
  uint32_t value_ = 2166136261U;
};

class TokenWriter {
 public:
  explicit TokenWriter(Buffer& out) : out_(out) {}

  void number(uint64_t value) {
    for (; value >= kMoreBytes; value >>= kBitsInByte) byte(value | kMoreBytes);
    byte(value);
  }

  // The items lie close together, so the steps between them are short.
  void list(std::span<const uint32_t> ascending) {
    number(ascending.size());
    uint32_t previous = 0;
    for (const uint32_t item : ascending) number(item - std::exchange(previous, item));
  }

  void finish() { number(checksum_.value()); }

 private:
  void byte(uint8_t value) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    checksum_.add(value);
    out_.put(kDigits[value / 16]);
    out_.put(kDigits[value % 16]);
  }

  Buffer& out_;
  Checksum checksum_;
};

// Once something is amiss it reads zeros, and finish() says so.
class TokenReader {
 public:
  explicit TokenReader(std::string_view text) : text_(text) {}

  template <std::unsigned_integral T>
  T number() {
    uint64_t value = 0;
    for (int shift = 0; shift < std::numeric_limits<uint64_t>::digits; shift += kBitsInByte) {
      const uint8_t next = byte();
      value |= uint64_t{static_cast<uint8_t>(next & ~kMoreBytes)} << shift;
      if (next < kMoreBytes) {
        sound_ = sound_ && value <= std::numeric_limits<T>::max();
        return static_cast<T>(value);
      }
    }
    sound_ = false;
    return 0;
  }

  std::vector<uint32_t> list() {
    std::vector<uint32_t> items;
    uint32_t item = 0;
    for (auto left = number<uint32_t>(); left > 0 && sound_; --left) {
      items.push_back(item += number<uint32_t>());
    }
    sound_ = sound_ && std::ranges::is_sorted(items);
    return items;
  }

  // Passes over the fields of a later version, which is to keep the checksum at the end.
  bool finish_unread() {
    while (sound_) {
      if (TokenReader(*this).finish()) return true;
      byte();
    }
    return false;
  }

  bool finish() {
    const uint32_t expected = checksum_.value();
    return number<uint32_t>() == expected && sound_ && text_.empty();
  }

 private:
  uint8_t byte() {
    uint8_t value = 0;
    sound_ = sound_ && text_.size() >= 2 &&
             std::from_chars(text_.data(), text_.data() + 2, value, 16).ptr == text_.data() + 2;
    if (!sound_) return 0;
    text_.remove_prefix(2);
    checksum_.add(value);
    return value;
  }

  std::string_view text_;
  Checksum checksum_;
  bool sound_ = true;
};

}  // namespace

// An xid comes round again, but not before the horizon: a slot holds back wraparound, so every
// transaction that it has yet to send is within 2^31 of the snapshot.
bool SnapshotToken::saw(uint32_t xid, uint64_t commit_lsn) const {
  const uint32_t distance = next_xid - xid;
  return commit_lsn < horizon() && static_cast<int32_t>(distance) > 0 &&
         !std::ranges::binary_search(running, distance);
}

void put_token(Buffer& out, const SnapshotToken& token) {
  TokenWriter write(out);
  write.number(kVersion);
  write.number(token.until.cluster);
  write.number(token.until.database);
  write.number(token.until.timeline);
  write.number(token.until.position);
  write.number(token.next_xid);
  write.list(token.running);
  write.list(token.tables);
  write.list(token.partitions);
  write.number(token.is_branch ? 1 : 0);
  write.finish();
}

std::variant<ParsedToken, ParsedToken::Fault> ParsedToken::parse(std::string_view text) {
  TokenReader read(text);
  const auto version = read.number<uint32_t>();
  if (version != kVersion) {
    return version > kVersion && read.finish_unread() ? Fault::kTooNew : Fault::kDamaged;
  }
  ParsedToken token;
  token.until.cluster = read.number<uint64_t>();
  token.until.database = read.number<uint32_t>();
  token.until.timeline = read.number<uint32_t>();
  token.until.position = read.number<uint64_t>();
  token.next_xid = read.number<uint32_t>();
  token.running = token.lists_->running = read.list();
  token.tables = token.lists_->tables = read.list();
  token.partitions = token.lists_->partitions = read.list();
  token.is_branch = read.number<uint8_t>() != 0;
  if (!read.finish()) return Fault::kDamaged;
  return token;
}

}  // namespace wal2json
