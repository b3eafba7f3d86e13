#pragma once

// The output of pgoutput and of each format, reduced to one line of text for each change:
//
//   U public.t new(id=2 name=NULL) old(id=1)

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/slot.h"
#include "support/text.h"

namespace wal2json::test {

using Lines = std::vector<std::string>;
using Cells = std::vector<std::string>;  // each is name=value

inline std::string change_line(char action, const std::string& table, const Cells& new_row = {},
                               const Cells& old_row = {}) {
  return action + (' ' + table) + " new(" + join(new_row, " ") + ") old(" + join(old_row, " ") +
         ')';
}

// Reads version 1 of the logical replication protocol.
class PgoutputReader {
 public:
  // With `fills`, an update's unchanged TOAST values are taken from its old row.
  PgoutputReader(const Messages& messages, bool fills) : fills_(fills) {
    for (const Message& message : messages) {
      rest_ = message.data;
      const char kind = byte();
      if (kind == 'R') read_relation();
      if (kind == 'T') read_truncate();
      if (kind == 'I' || kind == 'U' || kind == 'D') read_change(kind);
    }
  }

  Lines lines;

 private:
  struct Relation {
    std::string name;
    std::vector<std::pair<std::string, bool>> columns;  // and whether each is of the identity
  };
  using Tuple = std::vector<std::optional<std::string>>;  // an unchanged value is empty

  void read_relation() {
    Relation& relation = relations_[number(4)] = {};
    relation.name = text() + '.';
    relation.name += text();
    byte();  // the kind of identity
    relation.columns.resize(number(2));
    for (auto& [name, in_identity] : relation.columns) {
      in_identity = byte() != 0;
      name = text();
      take(8);  // the type and its modifier
    }
  }

  void read_truncate() {
    const uint32_t count = number(4);
    byte();  // CASCADE and RESTART IDENTITY
    for (uint32_t i = 0; i < count; ++i) {
      lines.push_back(change_line('T', relations_.at(number(4)).name));
    }
  }

  void read_change(char action) {
    const Relation& relation = relations_.at(number(4));
    Tuple before;
    Tuple after;
    while (!rest_.empty()) read_tuple(byte() == 'N' ? after : before);

    Cells new_row;
    Cells old_row;
    for (size_t i = 0; i < relation.columns.size(); ++i) {
      const auto& [name, in_identity] = relation.columns[i];
      if (action != 'I' && in_identity) {
        old_row.push_back(name + '=' + (before.empty() ? after : before)[i].value());
      }
      if (action == 'D') continue;
      if (!after[i] && fills_ && in_identity) after[i] = before.at(i);
      if (after[i]) new_row.push_back(name + '=' + after[i].value());
    }
    lines.push_back(change_line(action, relation.name, new_row, old_row));
  }

  void read_tuple(Tuple& tuple) {
    tuple.resize(number(2));
    for (auto& value : tuple) {
      const char kind = byte();
      if (kind != 'u') value = kind == 'n' ? "NULL" : take(number(4));
    }
  }

  std::string take(size_t size) {
    std::string taken(rest_.substr(0, size));
    rest_ = rest_.substr(size);
    return taken;
  }

  char byte() { return take(1).front(); }

  std::string text() {
    std::string taken = take(rest_.find('\0'));
    byte();
    return taken;
  }

  uint32_t number(size_t size) {
    uint32_t value = 0;
    for (const char each : take(size)) value = value << 8 | static_cast<uint8_t>(each);
    return value;
  }

  bool fills_;
  std::string_view rest_;
  std::map<uint32_t, Relation> relations_;
};

// Reads any of our formats, whose values are all strings, integers or null.
class JsonReader {
 public:
  JsonReader(const Messages& messages, int format) {
    for (const Message& message : messages) {
      const auto record = Json::parse(message.data);
      if (format == 1) std::ranges::for_each(record["change"], [&](auto& c) { read_format1(c); });
      if (format == 2) read_format2(record);
      if (format == 3) read_format3(record);
    }
  }

  Lines lines;

 private:
  using Json = nlohmann::ordered_json;

  void read_format1(const Json& change) {
    const auto row = [](const Json& holder, const std::string& kind) {
      const Json names = holder.value(kind + "names", Json());
      Cells cells;
      for (size_t i = 0; i < names.size(); ++i) {
        cells.push_back(cell(names[i], holder[kind + "values"][i]));
      }
      return cells;
    };
    add(static_cast<char>(std::toupper(change["kind"].get<std::string>().front())), change,
        row(change, "column"), row(change.value("oldkeys", Json::object()), "key"));
  }

  void read_format2(const Json& record) {
    const auto row = [&](const char* field) {
      Cells cells;
      for (const Json& column : record.value(field, Json())) {
        cells.push_back(cell(column["name"], column["value"]));
      }
      return cells;
    };
    if (record.contains("table")) add(action_of(record), record, row("columns"), row("identity"));
  }

  void read_format3(const Json& record) {
    const auto row = [&](const char* field) {
      const Json values = record.value(field, Json());
      Cells cells;
      for (const auto& each : values.items()) cells.push_back(cell(each.key(), each.value()));
      return cells;
    };
    for (const Json& table : record.value("tables", Json())) add('T', table, {}, {});
    if (record.contains("table") && action_of(record) != 'R') {
      add(action_of(record), record, row("new"), row(record.contains("old") ? "old" : "key"));
    }
  }

  static char action_of(const Json& record) { return record["action"].get<std::string>().front(); }

  static std::string cell(const std::string& name, const Json& value) {
    if (value.is_null()) return name + "=NULL";
    return name + '=' + (value.is_string() ? value.get<std::string>() : value.dump());
  }

  void add(char action, const Json& names, const Cells& new_row, const Cells& old_row) {
    const std::string table =
        names["schema"].get<std::string>() + '.' + names["table"].get<std::string>();
    lines.push_back(change_line(action, table, new_row, old_row));
  }
};

}  // namespace wal2json::test
