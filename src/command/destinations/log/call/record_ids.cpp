#include "command/destinations/log/call/record_ids.h"

#include "command/base/json.h"

namespace wal2json::command {
namespace {

constexpr size_t kDigitsOfId = 40;
constexpr size_t kDigitsOfCount = 8;

// Without its quotes. It comes before the rows, which can be long.
std::string_view id_in(std::string_view record) {
  json::Members members(record);
  for (json::Member member; members.next(member) && member.name != "table";) {
    if (member.name == "id") return member.value.substr(1, member.value.size() - 2);
  }
  return {};
}

}  // namespace

RecordIds::RecordIds(std::string_view last)
    : of_wal_(last.empty() ? std::string(kDigitsOfId, '0') : last.substr(0, kDigitsOfId)) {
  const auto part = [&](size_t start, size_t size) {
    return parse_number(last.substr(std::min(last.size(), start), size), 16).value_or(0);
  };
  count_ = part(kDigitsOfId + 1, kDigitsOfCount);
  number_ = std::max<uint64_t>(part(kDigitsOfId + kDigitsOfCount + 2, last.size()),
                               std::chrono::nanoseconds(wall_time().time_since_epoch()).count());
}

void RecordIds::move_to(std::string_view of_wal) {
  of_wal_ = of_wal;
  count_ = 0;
}

// The plugin's ids start with the position of their commit.
void RecordIds::advance(Lsn position) {
  if (position <= position_) return;
  position_ = position;
  const std::string start = fmt::format("{:016x}{:024}", position, 0);
  if (start > of_wal_) move_to(start);
}

// Gives whether the WAL decides the change's id. A document of format 1, and a message outside any
// transaction, have the position of their end, where the next commit may be.
bool RecordIds::follow(const Change& change, std::string_view own_id) {
  using enum Change::Kind;
  if (change.from != Change::From::kStream) return false;
  if (own_id > of_wal_) {
    move_to(own_id);
    return true;
  }
  if (change.kind == kOther) {
    const std::string_view end = json::find(change.line, "nextlsn");
    if (!end.starts_with('"')) return false;
    advance(json::to_lsn(end) - 1);
  } else if (change.kind == kMessage) {
    if (!change.is_transactional()) advance(change.lsn().value_or(1) - 1);
  } else if (own_id.empty()) {
    return false;
  }
  ++count_;
  return true;
}

// All rows of a copy share the plugin's id, and so do the two halves of an update.
void RecordIds::append(std::string_view record, const Change* change, std::string& text) {
  const std::string_view own_id = change != nullptr ? id_in(change->line) : "";
  is_numbered_ = change == nullptr || !follow(*change, own_id);
  number_ += is_numbered_ ? 1 : 0;
  if (change != nullptr && !own_id.empty() && record.data() == change->line.data()) {
    text.append(record.begin(), own_id.begin()).append(last()).append(own_id.end(), record.end());
  } else {
    text.append(record.substr(0, record.size() - 1))
        .append(R"(,"id":")")
        .append(last())
        .append("\"}");
  }
}

std::string RecordIds::last() const {
  if (is_numbered_) return fmt::format("{}.{:08x}.{:016x}", of_wal_, count_, number_);
  return count_ == 0 ? of_wal_ : fmt::format("{}.{:08x}", of_wal_, count_);
}

}  // namespace wal2json::command
