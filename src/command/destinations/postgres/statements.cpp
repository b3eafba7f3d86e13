#include "command/destinations/postgres/statements.h"

#include <endian.h>

namespace wal2json::command::postgres {
namespace {

using Step = RowBatch::Step;
using RowId = RowBatch::RowId;

constexpr RowId kNoRow = RowBatch::kNoRow;

// A COPY is faster, but cannot be in a pipeline.
constexpr size_t kFewestRowsToCopy = 200;

void append_int32(std::string& bytes, uint32_t number) {
  number = htobe32(number);
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// The binary form needs no escapes.
std::string start_of_array(size_t size) {
  constexpr uint32_t kTextType = 25;
  std::string array;
  for (const uint32_t word : {1U, 1U, kTextType, static_cast<uint32_t>(size), 1U})
    append_int32(array, word);
  return array;
}

void append_for_copy(std::string_view value, std::string& data) {
  const auto is_special = [](char byte) { return byte == '\\' || (byte >= '\t' && byte <= '\r'); };
  for (const auto* next = value.begin();; ++next) {
    const auto* plain = std::exchange(next, std::find_if(next, value.end(), is_special));
    data.append(plain, next);
    if (next == value.end()) return;
    data += {'\\', *next == '\\' ? '\\' : "tnvfr"[*next - '\t']};
  }
}

// Builds one statement, in which t is the table and v has the steps' values.
class Builder {
 public:
  Builder(const RowBatch& batch, std::span<const Step> steps)
      : batch_(batch), mapping_(batch.mapping()), steps_(steps), first_(steps.front()) {}

  Command insert() {
    std::string names;
    std::string values;
    for (const size_t index : written_columns()) {
      add_item(names, mapping_.columns[index].name);
      add_item(values, new_value(index));
    }
    return finish(insert_into(names) + fmt::format(" SELECT {} FROM v", values));
  }

  Command copy() {
    const std::vector<size_t> columns = written_columns();
    std::string names;
    for (const size_t index : columns) add_item(names, mapping_.columns[index].name);
    const bool is_plain = batch_.lacks_all_of("\\\t\n\r");
    std::string data;
    data.reserve(batch_.bytes());
    for (const Step& step : steps_) {
      for (const size_t index : columns) {
        if (batch_.is_null(step.new_row, index)) {
          data += "\\N";
        } else if (is_plain) {
          data += batch_.text(step.new_row, index);
        } else {
          append_for_copy(batch_.text(step.new_row, index), data);
        }
        data += '\t';
      }
      data.back() = '\n';
    }
    return {{fmt::format("COPY {} ({}) FROM STDIN", mapping_.table, names)},
            steps_.size(),
            std::move(data)};
  }

  Command delete_by_key() {
    return finish(fmt::format("DELETE FROM {} t USING v WHERE {}", mapping_.alone, match()));
  }

  // Each distinct row of v takes as many of its equals with it as v has.
  Command delete_equal_rows() {
    const std::string same = match();
    return finish(fmt::format(
        R"(DELETE FROM {0} WHERE (tableoid, ctid) IN (SELECT part, place FROM (
             SELECT t.tableoid AS part, t.ctid AS place, v.wanted,
                    row_number() OVER (PARTITION BY v.id) AS number
             FROM {0} t, (SELECT v.*, count(*) AS wanted, row_number() OVER () AS id FROM v
                          GROUP BY {1}) v WHERE {2}) found WHERE number <= wanted))",
        mapping_.alone, fmt::join(names_, ","), same));
  }

  // An identity that cannot be set must stay as it is, or the row is not found.
  Command update_by_key() {
    std::string same = match();
    for (const size_t index : changed_columns()) {
      const Mapping::Column& column = mapping_.columns[index];
      if (!column.is_settable) same += fmt::format(" AND t.{} = {}", column.name, new_value(index));
    }
    return finish(update("v", same));
  }

  Command change_one_row() {
    const std::string hit = fmt::format(
        "(SELECT t.tableoid AS part, t.ctid AS place FROM {} t, v WHERE {} LIMIT 1) hit",
        mapping_.alone, match());
    const std::string is_hit = "t.tableoid = hit.part AND t.ctid = hit.place";
    const std::string removal =
        fmt::format("DELETE FROM {} t USING {} WHERE {}", mapping_.alone, hit, is_hit);
    if (first_.new_row == kNoRow) return finish(removal);
    const auto is_settable = [&](size_t index) { return mapping_.columns[index].is_settable; };
    if (std::ranges::all_of(changed_columns(), is_settable))
      return finish(update("v, " + hit, is_hit));
    return finish(fmt::format(", old AS ({} RETURNING t.*) {}", removal, insert_in_place_of_old()));
  }

  // Of an update: those that it sends, but for a key that stays.
  std::vector<size_t> changed_columns() const {
    std::vector<size_t> columns = written_columns();
    std::erase_if(columns, [&](size_t index) {
      return !batch_.has(first_.new_row, index) ||
             batch_.are_equal(first_.new_row, first_.old_row, index);
    });
    return columns;
  }

 private:
  std::vector<size_t> written_columns() const {
    std::vector<size_t> columns;
    for (size_t index = 0; index < mapping_.columns.size(); ++index) {
      if (mapping_.columns[index].is_written) columns.push_back(index);
    }
    return columns;
  }

  // Adds a column to v, and gives its name.
  std::string parameter(RowId Step::*side, size_t column) {
    std::string& array = arrays_.emplace_back(start_of_array(steps_.size()));
    for (const Step& step : steps_) {
      const std::string_view text = batch_.text(step.*side, column);
      append_int32(array, batch_.is_null(step.*side, column) ? UINT32_MAX : text.size());
      array += text;
    }
    return names_.emplace_back(fmt::format("v.p{}", arrays_.size()));
  }

  std::string new_value(size_t column) {
    return parameter(&Step::new_row, column) + "::" + mapping_.columns[column].loose_type;
  }

  // A whole row is compared as text: not every type has an equality, and 1.0 is not 1.00. A key
  // among its columns still leads to an index.
  std::string match() {
    const bool is_keyed = batch_.is_keyed(first_.old_row);
    std::string conditions;
    std::string ours;
    std::string theirs;
    for (size_t index = 0; index < mapping_.columns.size(); ++index) {
      if (!batch_.has(first_.old_row, index)) continue;
      const Mapping::Column& column = mapping_.columns[index];
      const std::string value = parameter(&Step::old_row, index) + "::" + column.type;
      add_item(ours, "t." + column.name);
      add_item(theirs, value);
      if (mapping_.has_sure_key() && std::ranges::count(mapping_.schema.key, index) > 0)
        add_item(conditions, fmt::format("t.{} {} {}", column.name, column.equals, value), " AND ");
    }
    if (!is_keyed) {
      add_item(conditions,
               fmt::format(R"(ROW({})::text COLLATE "C" = ROW({})::text)", ours, theirs), " AND ");
    }
    return conditions;
  }

  // With nothing to set, the row must still be there.
  std::string update(const std::string& from, const std::string& condition) {
    std::string assignments;
    for (const size_t index : changed_columns()) {
      const Mapping::Column& column = mapping_.columns[index];
      if (column.is_settable) add_item(assignments, column.name + " = " + new_value(index));
    }
    if (assignments.empty())
      return fmt::format("SELECT FROM {} t, {} WHERE {}", mapping_.alone, from, condition);
    return fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", mapping_.alone, assignments, from,
                       condition);
  }

  std::string insert_in_place_of_old() {
    std::string names;
    std::string values;
    for (const size_t index : written_columns()) {
      const std::string& name = mapping_.columns[index].name;
      add_item(names, name);
      add_item(values, batch_.has(first_.new_row, index) ? new_value(index) : "old." + name);
    }
    for (const std::string& name : mapping_.extra_columns) {
      add_item(names, name);
      add_item(values, "old." + name);
    }
    return fmt::format("{} SELECT {} FROM old, v", insert_into(names), values);
  }

  std::string insert_into(const std::string& names) const {
    return fmt::format("INSERT INTO {} {} OVERRIDING SYSTEM VALUE", mapping_.table,
                       names.empty() ? "" : '(' + names + ')');
  }

  // A table may have no columns, and v must still have its rows.
  Command finish(const std::string& sql) {
    std::string columns;
    for (size_t number = 1; number <= arrays_.size(); ++number)
      add_item(columns, fmt::format("unnest(${0}) AS p{0}", number));
    if (columns.empty()) columns = fmt::format("generate_series(1, {})", steps_.size());
    return {{fmt::format("WITH v AS (SELECT {}) {}", columns, sql), std::move(arrays_)},
            steps_.size()};
  }

  const RowBatch& batch_;
  const Mapping& mapping_;
  const std::span<const Step> steps_;
  const Step first_;
  std::vector<std::string> arrays_;
  std::vector<std::string> names_;
};

// Updates can share a statement if they change the same columns.
std::string signature_of(const RowBatch& batch, const Step& update) {
  std::string signature(batch.mapping().columns.size(), '0');
  for (size_t index = 0; index < signature.size(); ++index) {
    if (batch.has(update.new_row, index) && !batch.are_equal(update.new_row, update.old_row, index))
      signature[index] = '1';
  }
  return signature;
}

}  // namespace

std::vector<Command> commands_for_all(const RowBatch& batch, std::span<const Step> steps) {
  std::vector<Step> deletes;
  std::vector<Step> inserts;
  std::map<std::string, std::vector<Step>> updates;
  for (const Step& step : steps) {
    (step.old_row == kNoRow   ? inserts
     : step.new_row == kNoRow ? deletes
                              : updates[signature_of(batch, step)])
        .push_back(step);
  }
  const std::vector<Mapping::Column>& columns = batch.mapping().columns;
  std::vector<Command> commands;
  if (!deletes.empty() && batch.is_keyed(deletes.front().old_row)) {
    commands.push_back(Builder(batch, deletes).delete_by_key());
  } else if (!deletes.empty() && !columns.empty()) {
    commands.push_back(Builder(batch, deletes).delete_equal_rows());
  } else {
    for (const Step& step : deletes) commands.push_back(command_for_one(batch, step));
  }
  for (const auto& [signature, alike] : updates)
    commands.push_back(Builder(batch, alike).update_by_key());
  if (inserts.empty()) return commands;
  const bool is_for_copy = inserts.size() >= kFewestRowsToCopy &&
                           std::ranges::any_of(columns, &Mapping::Column::is_written);
  commands.push_back(is_for_copy ? Builder(batch, inserts).copy()
                                 : Builder(batch, inserts).insert());
  return commands;
}

Command command_for_one(const RowBatch& batch, const Step& step) {
  Builder builder(batch, {&step, 1});
  return step.old_row == kNoRow ? builder.insert() : builder.change_one_row();
}

}  // namespace wal2json::command::postgres
