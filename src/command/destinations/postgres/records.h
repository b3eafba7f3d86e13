#pragma once

// What the command knows of the target's tables and types, by their OIDs in the source. It is
// stored with the checkpoint. Users keep it across releases: a new meaning needs a new version.

#include <set>

#include "command/model/checkpoint.h"

namespace wal2json::command::postgres {

// Of a partition, or with no bound of a table that inherits.
struct Attachment {
  Oid parent = 0;
  std::string bound;

  bool operator==(const Attachment&) const = default;
};

struct TargetTable {
  enum class Rows : uint8_t { kNone, kFirstCopy, kWhole };

  // From here on, `columns` has those that it got by way of a relative, at unknown positions.
  static constexpr uint64_t kUnplaced = 10'000;

  static constexpr std::string_view kEntry = "target table ";
  static TargetTable parse(std::string_view text);
  std::string json() const;

  TableName name;                           // in the target
  TableSchema schema;                       // the latest that has been followed
  std::map<uint64_t, std::string> columns;  // their names in the target, by Column::position
  Attachment attachment;                    // in the source, when that was last followed

  // Of its unsent columns, by Column::position: their names in the target, and their types and NOT
  // NULL in the source when those were last followed.
  std::map<uint64_t, std::string> computed;
  std::map<uint64_t, std::string> computed_as;

  bool is_created = false;  // by the command
  bool is_partitioned = false;
  bool is_partition = false;  // in the target, when that was last followed
  bool is_view = false;       // a materialized one, which is refreshed and not written
  bool needs_refresh = false;

  Rows rows = Rows::kNone;        // that the command has written
  bool has_foreign_rows = false;  // which it has not
  bool is_stale = false;          // so its changes are passed over until its next copy
  bool is_staged = false;         // its rows go to a second table, until they are all there

  // These wait until the rows fit them: NOT NULL or an identity on those columns, and the key.
  std::set<uint64_t> loose_columns;
  bool lacks_key = false;

  // It is no longer selected, and a row that a later transaction of the target's wrote is foreign.
  uint64_t left_at = 0;
};

struct TargetType {
  static constexpr std::string_view kEntry = "target type ";
  static TargetType parse(std::string_view text);
  std::string json() const;

  TableName name;                   // in the target
  std::vector<std::string> labels;  // as in DataType, and so the source's
  std::vector<Oid> parts;
};

// Changes are on trial until keep(), as the statements that they tell of are until a savepoint is
// released.
template <typename Record>
class RecordMap {
 public:
  explicit RecordMap(const Entries& entries) {
    for (const auto& [name, value] : entries) {
      if (!name.starts_with(Record::kEntry)) continue;
      records_[parse_number(name.substr(Record::kEntry.size())).value()] = Record::parse(value);
    }
  }

  const std::map<Oid, Record>& all() const { return records_; }
  const Record& at(Oid oid) const { return records_.at(oid); }

  const Record* find(Oid oid) const {
    const auto found = records_.find(oid);
    return found != records_.end() ? &found->second : nullptr;
  }

  // 0 if none has that name in the target.
  Oid named(const TableName& name) const {
    const auto has_it = [&](const auto& entry) { return entry.second.name == name; };
    const auto found = std::ranges::find_if(records_, has_it);
    return found != records_.end() ? found->first : 0;
  }

  // It makes one if there is none.
  Record& edit(Oid oid) {
    const Record* old = find(oid);
    if (!on_trial_.contains(oid)) on_trial_[oid] = old ? std::optional(*old) : std::nullopt;
    return records_[oid];
  }

  void erase(Oid oid) {
    edit(oid);
    records_.erase(oid);
  }

  // Gives those that have changed.
  std::vector<Oid> keep() {
    std::vector<Oid> changed;
    for (const auto& [oid, old] : std::exchange(on_trial_, {})) changed.push_back(oid);
    unstored_.insert(changed.begin(), changed.end());
    return changed;
  }

  void undo() {
    for (auto& [oid, old] : std::exchange(on_trial_, {})) {
      old ? void(records_[oid] = std::move(*old)) : void(records_.erase(oid));
    }
  }

  size_t unstored() const { return unstored_.size(); }

  void store_in(Entries& changes) {
    keep();
    for (const Oid oid : std::exchange(unstored_, {})) {
      changes[fmt::format("{}{}", Record::kEntry, oid)] = find(oid) ? at(oid).json() : "";
    }
  }

 private:
  std::map<Oid, Record> records_;
  std::map<Oid, std::optional<Record>> on_trial_;  // as they were
  std::set<Oid> unstored_;
};

// What is true of the whole target.
struct Notes {
  enum class Schema : uint8_t { kNone, kBeforeRows, kWhole };

  static constexpr const char* kEntry = "target";
  static Notes read(const Entries& entries);
  std::string json() const;

  Schema restored = Schema::kNone;  // how much --whole-schema has brought
  std::set<Oid> replaceable;        // `recopy` has named them, so foreign rows may go
};

// The DatabaseObject::key() of all that --whole-schema has brought and may drop again.
inline constexpr const char* kBroughtEntry = "target objects";
std::set<std::string> brought_in(const Entries& entries);
std::string brought_as_json(const std::set<std::string>& keys);

// Without those of this file.
Entries checkpoint_among(Entries entries);

}  // namespace wal2json::command::postgres
