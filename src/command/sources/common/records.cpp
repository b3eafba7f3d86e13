#include "command/sources/common/records.h"

#include "command/base/json.h"
#include "command/pg/catalog.h"
#include "command/sources/common/classic.h"

namespace wal2json::command {
namespace {

// The members of a marker that `is_wanted` picks by name, after the action.
std::string members_of(std::string_view marker, bool (*is_wanted)(std::string_view)) {
  std::string text;
  json::Members members(marker);
  for (json::Member member; members.next(member);) {
    if (member.name != "action" && is_wanted(member.name)) add_item(text, member.text);
  }
  return text;
}

bool is_about_partition(std::string_view member) {
  return member == "partition" || member == "bound" || member == "condition";
}

bool is_subject(std::string_view member) {
  return member == "schema" || member == "table" || member == "oid" || is_about_partition(member);
}

bool has_condition(std::string_view record) {
  return json::find(record, "condition").starts_with('"');
}

std::string stop_marker(std::string_view subject, uint64_t rows) {
  return fmt::format(R"({{"action":"snapshot_stop",{},"rows":{}}})", subject, rows);
}

class PluginRecords final : public Records {
 public:
  PluginRecords(SlotContext& session, ReadRow read_row)
      : session_(session), parser_(session.parser), unchanged_values_(std::move(read_row)) {}

  void read(std::string_view lines, Change::From from, const TakeChange& take) override {
    parser_.read(lines, from, take);
  }

  // A new row lacks a column of its key if that is stored out of line and has not changed.
  std::optional<Key> key_in(const Change& row, Side side, const KeyColumns& columns) override {
    std::vector<std::string> values;
    for (const KeyColumns::Column& column : columns.columns) {
      std::string_view value = value_in(row, side, column.json_name);
      if (value.empty()) value = value_in(row, Side::kOld, column.json_name);
      if (value.empty() || value == "null") return std::nullopt;
      values.push_back(value.starts_with('"') ? json::to_string(value) : std::string(value));
    }
    return columns.key_from(std::move(values));
  }

  std::string half_of(const Change& update, Side side) override {
    const bool is_old = side == Side::kOld;
    if (version_ >= 3) return is_old ? as_delete(update) : as_insert(update);
    if (is_old) return recast(update, version_ == 1 ? "delete" : "D", {"column"});
    return recast(update, version_ == 1 ? "insert" : "I", {"oldkeys", "identity"});
  }

  // Formats 1 and 2 leave an unchanged value out with no sign of it.
  bool is_whole(const Change& update) override {
    return version_ >= 3 && !update.has_unchanged_cells();
  }

  std::optional<std::string> with_unchanged_values(const Change& update) override {
    return unchanged_values_.added_to(update);
  }

  void make_notice(Change::Kind kind, Oid table, std::string_view reason,
                   const TakeChange& take) override {
    std::string& name = session_.checkpoint.tables.at(table).sent_name;
    if (name.empty()) {
      for (const auto& [oid, found] : look_up_tables(session_.sql, {table}, version_))
        name = found.sent_name.json();
    }
    if (name.empty()) return;
    take_record({.kind = kind, .from = Change::From::kEngine, .oid = table}, name,
                notice_line(kind, name, table, reason), take);
  }

  void start_table(const PieceStart& first, bool replaces_rows, const TakeChange& take) override {
    if (version_ < 3) return start_classic_copy(first, replaces_rows, take);
    const auto is_wanted = [](std::string_view member) { return !is_about_partition(member); };
    read(fmt::format(R"({{"action":"snapshot_start",{}}})", members_of(first.marker, is_wanted)),
         Change::From::kCopy, take);
  }

  void stop_table(Oid table, uint64_t rows, const TakeChange& take) override {
    if (version_ < 3) return;
    const std::string& name = session_.checkpoint.tables.at(table).sent_name;
    read(stop_marker(fmt::format(R"({},"oid":{})", name, table), rows), Change::From::kCopy, take);
  }

  bool start_partition(const PieceStart& first, const TakeChange& take) override {
    if (version_ < 3) {
      start_classic_copy(first, false, take);
    } else if (first.has_fixed_range) {
      read(first.marker, Change::From::kCopy, take);
    }
    return version_ < 3 || first.has_fixed_range;
  }

  void stop_partition(const PieceEnd& last, uint64_t rows, const TakeChange& take) override {
    if (version_ < 3) return;
    read(stop_marker(members_of(last.marker, is_subject), rows), Change::From::kCopy, take);
  }

  // Nothing is read for it, so there is no token.
  bool empty_partition(std::string_view record, const TakeChange& take) override {
    if (version_ < 3 || record.empty() || !has_condition(record)) return false;
    const std::string subject = members_of(record, is_subject);
    read(fmt::format(
             R"({{"action":"snapshot_start",{},"token":"none","lsn":null,"until":"{}"}}{}{})",
             subject, lsn_text(session_.checkpoint.position), '\n', stop_marker(subject, 0)),
         Change::From::kCopy, take);
    return true;
  }

 private:
  std::string_view value_in(const Change& row, Side side, const std::string& json_name) const {
    const bool is_old = side == Side::kOld;
    if (version_ < 3) return classic_value_in(row.line, version_, is_old, json_name);
    return (is_old ? row.old_row() : row.new_row()).value_of({.json_name = json_name});
  }

  // Takes a record of format 3, which in the other formats goes in a logical message.
  void take_record(Change change, std::string_view json_name, const std::string& record,
                   const TakeChange& take) {
    const std::string line = version_ < 3 ? make_schema_message(version_, record) : record;
    change.line = line;
    change.record = record;
    change.leaf = change.oid;
    change.table = &parser_.table_named(json_name);
    take(change);
  }

  // A snapshot in format 1 or 2 does not name its table, and does not discard the earlier rows.
  void start_classic_copy(const PieceStart& first, bool replaces_rows, const TakeChange& take) {
    const std::string& name = first.json_name;
    const Oid oid = first.sent_as;
    Table& table = parser_.table_named(name);
    session_.checkpoint.tables.at(oid).sent_name = name;
    take({.kind = Change::Kind::kCopyStart,
          .from = Change::From::kCopy,
          .line = first.marker,
          .table = &table,
          .oid = oid});
    if (options_.include_schema_changes) {
      take_record({.kind = Change::Kind::kSchema, .from = Change::From::kCopy, .oid = oid}, name,
                  fmt::format(R"({{"action":"R",{},"oid":{}}})", name, oid), take);
    }
    if (!replaces_rows) return;
    const std::string shown =
        options_.include_schemas ? name : R"("table":)" + json::quote(table.name.table);
    read(make_truncate(first.marker, shown), Change::From::kCopy, take);
  }

  SlotContext& session_;
  Parser& parser_;
  UnchangedValues unchanged_values_;
  const Options options_ = session_.checkpoint.stream.options.value().parsed();
  const int version_ = options_.format_version;
};

}  // namespace

std::unique_ptr<Records> make_records(SlotContext& session, ReadRow read_row) {
  return std::make_unique<PluginRecords>(session, std::move(read_row));
}

}  // namespace wal2json::command
