#include "command/destinations/delta/rows/row_index.h"

#include <numeric>

#include "command/base/crypto.h"
#include "command/destinations/delta/values/scalars.h"

namespace wal2json::command::delta {
namespace {

// A longer key keeps its start, for the order, and a digest that nobody can forge.
constexpr size_t kLongestKey = 48;
constexpr size_t kKeptStart = 12;
constexpr size_t kKeptDigest = 16;

constexpr uint8_t kLongValue = 254;
constexpr uint8_t kNullValue = 255;

constexpr uint64_t kBytesOfForward = 200;
constexpr uint64_t kMostForwardedBytes = uint64_t{32} << 20;

// Other engines store the other types in ways of their own.
const size_t* ordered_column(const Identity& identity, const Layout& layout) {
  using enum Type::Kind;
  for (const size_t& column : identity) {
    const Type::Kind kind = layout.fields()[column].type.kind;
    if (kind == kString || kind == kShort || kind == kInteger || kind == kLong || kind == kDate)
      return &column;
  }
  return nullptr;
}

// The bounds are sorted, so any that is missing comes first.
bool may_have_any(const std::optional<Range>& range,
                  const std::vector<std::optional<Bound>>& bounds) {
  if (!range || !bounds.front()) return true;
  const auto found = std::ranges::lower_bound(bounds, std::optional(range->least));
  return found != bounds.end() && *found <= range->greatest;
}

}  // namespace

std::string key_in(const RowBatch& rows, size_t row, const Identity& identity) {
  std::string key;
  for (const size_t column : identity) {
    const RowBatch::Value value = rows.at(row, column);
    key += static_cast<char>(value ? std::min<size_t>(value->size(), kLongValue) : kNullValue);
    if (value && value->size() >= kLongValue) key += fmt::format("{}:", value->size());
    key += value.value_or("");
  }
  if (key.size() <= kLongestKey) return key;
  return key.substr(0, kKeptStart) + sha256(key).substr(0, kKeptDigest);
}

std::optional<Bound> bound_in(const RowBatch& rows, size_t row, const Identity& identity,
                              const Layout& layout) {
  const size_t* column = ordered_column(identity, layout);
  const RowBatch::Value value = column != nullptr ? rows.at(row, *column) : std::nullopt;
  if (!value) return std::nullopt;
  const Type::Kind kind = layout.fields()[*column].type.kind;
  if (kind == Type::Kind::kString) return std::string(*value);
  return integer_from(*value, kind).value;
}

void RowIndex::prepare(const Identity& identity, std::vector<std::optional<Bound>> bounds) {
  clear_if_cluttered();
  Index& index = indexes_[identity];
  if (index.of_read == 0) index = {places_.new_index(), places_.new_index()};
  std::erase_if(index.unread, [&](const auto& entry) { return !files_.has(entry.first); });
  bool is_sorted = false;
  for (const FileId file : files_.ids()) {
    read_groups(identity, index, file, [&](const UnreadGroup& group) {
      if (!std::exchange(is_sorted, true)) std::ranges::sort(bounds);
      return may_have_any(group.range, bounds);
    });
  }
}

void RowIndex::read_groups(const Identity& identity, Index& index, FileId file,
                           const std::function<bool(const UnreadGroup&)>& is_wanted) {
  const auto [entry, is_new] = index.unread.try_emplace(file);
  std::vector<UnreadGroup>& unread = entry->second;
  if (!is_new && std::ranges::none_of(unread, is_wanted)) return;
  DataReader reader = files_.open(file);
  const size_t* ordered = ordered_column(identity, layout_);
  for (int group = 0; is_new && group < reader.groups(); ++group) {
    unread.push_back({group, ordered != nullptr ? reader.range_of(group, layout_.fields()[*ordered])
                                                : std::nullopt});
  }
  std::vector<Field> fields;
  for (const size_t column : identity) fields.push_back(layout_.fields()[column]);
  Identity all(identity.size());
  std::iota(all.begin(), all.end(), 0);
  std::erase_if(unread, [&](const UnreadGroup& group) {
    if (!is_wanted(group)) return false;
    files_.scan_group(file, reader, group.number, fields,
                      [&](const RowBatch& rows, size_t row, Place place) {
                        places_.add(index.of_read, key_in(rows, row, all), place);
                        ++entries_;
                      });
    return true;
  });
}

// The row's entry stays, since a later version's will hide it.
std::optional<Place> RowIndex::delete_row(const Identity& identity, std::string_view key) {
  const Index& index = indexes_.at(identity);
  for (const uint32_t part : {index.of_changed, index.of_read}) {
    for (; const std::optional<Place> entry = places_.latest(part, key); --entries_) {
      const std::optional<Place> place = forwarded(*entry);
      if (place && files_.delete_row(*place)) return place;
      places_.remove(part, key, *entry);
    }
  }
  return std::nullopt;
}

std::optional<Place> RowIndex::forwarded(Place place) const {
  for (auto found = forwards_.find(place.file); found != forwards_.end();
       found = forwards_.find(place.file)) {
    const auto& [first, deleted] = found->second;
    if (deleted.contains(place.row)) return std::nullopt;
    place = {first.file, first.row + place.row - static_cast<uint32_t>(deleted.rank(place.row))};
  }
  return place;
}

void RowIndex::note_rows(const RowBatch& rows, Place first) {
  for (auto& [identity, index] : indexes_) {
    index.unread[first.file];
    for (uint32_t row = 0; row < rows.rows(); ++row) {
      places_.add(index.of_changed, key_in(rows, row, identity), {first.file, first.row + row});
    }
    entries_ += rows.rows();
  }
}

void RowIndex::note_merge(const std::vector<FileId>& sources, FileId merged) {
  if (indexes_.empty()) return;
  Place first{merged};
  for (const FileId file : sources) {
    const RowSet& deleted = files_.deleted(file);
    forwards_[file] = {first, deleted};
    forwarded_bytes_ += kBytesOfForward + deleted.getSizeInBytes();
    first.row += files_.count_rows(file) - deleted.cardinality();
  }
  for (auto& [identity, index] : indexes_) {
    const auto& unread = index.unread;
    const auto is_read = [&](FileId file) {
      return unread.contains(file) && unread.at(file).empty();
    };
    if (std::ranges::all_of(sources, is_read)) index.unread[merged];
  }
  clear_if_cluttered();
}

// Filling it again then costs less than what has led to this.
void RowIndex::clear_if_cluttered() {
  uint64_t rows = 10'000;
  for (const FileId file : files_.ids()) rows += files_.count_rows(file);
  if (entries_ > 2 * rows * indexes_.size() ||
      forwarded_bytes_ > std::min(rows, kMostForwardedBytes))
    clear();
}

void RowIndex::clear() {
  for (const auto& [identity, index] : std::exchange(indexes_, {})) {
    places_.remove_index(index.of_changed);
    places_.remove_index(index.of_read);
  }
  forwards_.clear();
  entries_ = forwarded_bytes_ = 0;
}

}  // namespace wal2json::command::delta
