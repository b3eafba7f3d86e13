#pragma once

// Puts events together and hands them to the sink.

#include <optional>
#include <string>
#include <vector>

#include "command/encodings/debezium/envelope.h"
#include "command/encodings/debezium/rows.h"
#include "command/encodings/debezium/topics.h"

namespace wal2json::command::debezium {

// Where in the source an event comes from.
struct Place {
  const SourceInfo& source;
  std::optional<Lsn> lsn;
  std::string_view snapshot = "null";  // as JSON
};

class Events {
 public:
  Events(Sink& sink, const Context& context, Topics& topics, Style style);

  // With `is_read`, an insert stands for a row that was there already.
  void write_row(const Change& change, const Place& place, bool is_read);
  void write_truncate(Table& table, const Place& place);
  void write_message(const Change& change, const Place& place);

 private:
  struct Prepared {
    const Topic* topic;
    Columns columns;
    std::string key_opening;  // up to the payload, if there are schemas and every value fits
    std::string value_opening;
  };

  const Prepared& prepare(Table& table);
  std::string key_opening(const Prepared& table, const FieldSchemas& overrides) const;
  std::string value_opening(const Prepared& table, const FieldSchemas& before,
                            const FieldSchemas& after) const;
  std::string opening(const Schema& schema) const;
  void close(std::string& text) const;

  void make_key(std::string& key, const Prepared& table, const Row& row) const;
  static std::string payload_of_key(const Prepared& table, const Row& row);
  void make_value(Table& table, const Place& place, char operation, const Row& before,
                  const Row& after);
  void write_delete(Table& table, const Place& place);
  void write_change_of_key(Table& table, const Place& place);
  void send(const Prepared& table, std::string_view key, std::optional<std::string_view> value);

  Sink& sink_;
  const Context& context_;
  Topics& topics_;
  const Style style_;
  const std::string message_opening_;
  std::vector<Header> headers_;

  const Row no_row_;
  Row old_row_;
  Row new_row_;
  std::string old_key_;  // empty if there is none, or no use for one
  std::string new_key_;
  std::string value_;
};

}  // namespace wal2json::command::debezium
