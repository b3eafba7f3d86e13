#include "command/encodings/debezium/holding.h"

#include <cstring>

#include "command/encodings/debezium/types.h"

namespace wal2json::command::debezium {
namespace {

// As a HeldRow is stored. Its two texts follow.
struct StoredRow {
  int64_t offset;
  int64_t count;
  uint32_t fields;
  uint32_t key_schema;
  uint32_t text_size;
  uint32_t key_size;
};

bool has_same_key(const HeldRow& left, const HeldRow& right) {
  return left.key_schema == right.key_schema && left.key == right.key;
}

bool is_same_row(std::string_view left, std::string_view right) {
  return left == right || digest_of_row(left) == digest_of_row(right);
}

auto find_same_row(std::vector<HeldRow>& rows, std::string_view text) {
  return std::ranges::find_if(rows,
                              [&](const HeldRow& row) { return is_same_row(row.text, text); });
}

}  // namespace

// The first byte is whether it is live. A key is stored as a row with no text.
Holding Holding::read(std::string_view bytes) {
  Holding holding;
  if (bytes.empty()) return holding;
  holding.is_live_ = bytes.front() != 0;
  for (bytes.remove_prefix(1); !bytes.empty();) {
    StoredRow row{};
    std::memcpy(&row, bytes.data(), sizeof row);
    bytes.remove_prefix(sizeof row);
    (row.text_size > 0 ? holding.rows_ : holding.keys_)
        .push_back({std::string(bytes.substr(0, row.text_size)), row.fields, row.key_schema,
                    std::string(bytes.substr(row.text_size, row.key_size)), row.offset, row.count});
    bytes.remove_prefix(size_t{row.text_size} + row.key_size);
  }
  return holding;
}

std::string Holding::bytes() const {
  if (empty()) return "";
  std::string bytes(1, is_live_ ? 1 : 0);
  for (const std::vector<HeldRow>* list : {&rows_, &keys_}) {
    for (const HeldRow& row : *list) {
      const StoredRow stored{row.offset,
                             row.count,
                             row.fields,
                             row.key_schema,
                             static_cast<uint32_t>(row.text.size()),
                             static_cast<uint32_t>(row.key.size())};
      bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
      bytes.append(row.text).append(row.key);
    }
  }
  return bytes;
}

// If nothing is held, the row was added before the part of the topic that has been read.
void Holding::take_back(std::string_view before) {
  is_live_ = false;
  if (rows_.empty()) return;
  const auto same =
      rows_.size() > 1 && !before.empty() ? find_same_row(rows_, before) : rows_.end();
  --(same != rows_.end() ? *same : rows_.back()).count;
  drop_cancelled_rows();
}

void Holding::add(HeldRow after) {
  if (const auto same = find_same_row(rows_, after.text); same != rows_.end()) {
    after.count += same->count;
    rows_.erase(same);
  }
  if (std::ranges::none_of(keys_, [&](const HeldRow& key) { return has_same_key(key, after); })) {
    keys_.push_back({.key_schema = after.key_schema, .key = after.key});
  }
  rows_.push_back(std::move(after));
  is_live_ = true;
}

// Compaction may have removed the delete before it.
void Holding::take_tombstone(const HeldRow& key) {
  if (is_live_) take_back("");
  std::erase_if(keys_, [&](const HeldRow& each) { return has_same_key(each, key); });
}

void Holding::drop_cancelled_rows() {
  std::erase_if(rows_, [](const HeldRow& row) { return row.count == 0; });
}

void Holding::add_equal(HeldRow row, int64_t end) {
  if (!rows_.empty() && (rows_.back().offset < end) == (row.offset < end)) {
    ++rows_.back().count;
  } else {
    rows_.push_back(std::move(row));
  }
}

void Holding::remove_equal(std::optional<int64_t> only_before) {
  if (rows_.empty() || (only_before && rows_.front().offset >= *only_before)) return;
  --(only_before ? rows_.front() : rows_.back()).count;
  drop_cancelled_rows();
}

int64_t Holding::count_before(int64_t end) const {
  int64_t count = 0;
  for (const HeldRow& row : rows_) count += row.offset < end ? row.count : 0;
  return count;
}

bool Holding::is_only(const HeldRow& row) const {
  return is_live_ && rows_.size() == 1 && rows_.front().count == 1 && keys_.size() == 1 &&
         has_same_key(rows_.front(), row) && is_same_row(rows_.front().text, row.text);
}

// No row is taken back that was not added, since Flink cannot undo that. The wanted row comes last,
// since a consumer that keeps the latest row goes by the last event.
std::vector<Step> Holding::steps_to(const HeldRow* wanted) const {
  std::vector<Step> steps;
  for (const HeldRow& row : rows_) steps.insert(steps.end(), row.count, {&row, &row});
  const HeldRow* replaced = nullptr;
  if (wanted != nullptr && !steps.empty() && has_same_key(rows_.back(), *wanted)) {
    replaced = &rows_.back();
    steps.pop_back();
  }
  std::vector<const HeldRow*> done{wanted};
  for (const std::vector<HeldRow>* list : {&keys_, &rows_}) {
    for (const HeldRow& key : *list) {
      const auto is_same = [&](const HeldRow* other) {
        return other != nullptr && has_same_key(key, *other);
      };
      if (std::ranges::any_of(done, is_same)) continue;
      done.push_back(&key);
      steps.push_back({&key});
    }
  }
  if (wanted != nullptr) steps.push_back({wanted, replaced, wanted});
  return steps;
}

uint64_t digest_of_row(std::string_view row) {
  std::string text;
  json::Members members(row);
  for (json::Member member; members.next(member);) {
    if (member.value != "null") add_item(text, member.text);
  }
  return digest(text);
}

std::string with_values_of(std::string_view earlier, std::string_view row) {
  std::string text;
  json::Members members(row);
  for (json::Member member; members.next(member);) {
    const std::string_view value =
        is_placeholder(member.value) ? json::find(earlier, member.name) : "";
    add_item(text, value.empty() ? member.text : fmt::format(R"("{}":{})", member.name, value));
  }
  return fmt::format("{{{}}}", text);
}

// The placeholder for bytes is also a valid text.
// NOLINTNEXTLINE(misc-no-recursion): as deep as a field's structure
std::string without_large_values(std::string_view row) {
  constexpr size_t kLargestKept = 1 << 10;
  if (row.size() <= kLargestKept) return std::string(row);
  if (!row.starts_with('{')) return row.starts_with('[') ? "[]" : unavailable_bytes();
  std::string text;
  json::Members members(row);
  for (json::Member member; members.next(member);) {
    add_item(text, fmt::format(R"("{}":{})", member.name, without_large_values(member.value)));
  }
  return fmt::format("{{{}}}", text);
}

}  // namespace wal2json::command::debezium
