#pragma once

// Puts events together and hands them to the sink.

#include <optional>
#include <string>
#include <vector>

#include "command/encodings/debezium/envelope.h"
#include "command/encodings/debezium/first_key.h"
#include "command/encodings/debezium/held_rows.h"

namespace wal2json::command::debezium {

// Where in the source an event comes from.
struct Place {
  const SourceInfo& source;
  std::optional<Lsn> lsn;
  std::string_view snapshot = "null";  // as JSON
};

class Events {
 public:
  // A table's schema, compiled.
  struct Prepared {
    Topic* topic;
    Columns columns;
    std::string key_opening;  // up to the payload, if there are schemas and every value fits
    std::string value_opening;
    std::optional<FirstKeyWriter> first_key;  // if the topic's is another
  };

  Events(Sink& sink, const Context& context, Topics& topics, Style style);

  const Prepared& prepare(Table& table);

  // Why nothing was written, unless it is the first.
  enum class Outcome : uint8_t {
    kWritten,
    kLacksValues,  // which an update has left unchanged
    kLacksKey,     // which its topic needs
  };

  // With `is_read`, an insert stands for a row that was there already.
  Outcome write_row(const Change& change, const Place& place, bool is_read);

  // As a read, if the change has all of it, and unless consumers are known to hold just that.
  void write_old_row(const Change& change, const Place& place);

  void write_truncate(Table& table, const Place& place);
  void write_message(const Change& change, const Place& place);

  // For a topic whose rows are known. `insertion` is the operation of a step that has only `after`.
  void write_steps(const Topic& topic, const HeldRows::Place& at, const std::vector<Step>& steps,
                   const Place& place, char insertion = 'c', std::string_view exact_values = {});

 private:
  struct Key {
    std::string bytes;          // empty if there is none, or no use for one
    std::string first_payload;  // if the table has a `first_key`
  };

  // What the event of a step has beyond its rows.
  struct StepSource {
    const Place& place;
    char insertion;
    std::string_view exact_values;
    bool is_last;
  };

  std::string key_opening(const Topic& topic, const Schema& key) const;
  std::string value_opening(const Topic& topic, const Schema& before, const Schema& after) const;
  std::string opening(const Schema& schema) const;
  void close(std::string& text) const;

  void make_key(Key& key, const Prepared& table, const Row& row);
  static std::string payload_of_key(const Prepared& table, const Row& row);
  void make_value(Table& table, const Place& place, char operation, const Row& before,
                  const Row& after);
  void make_value(const Topic& topic, const Step& step, const Place& place, char insertion);
  void note_inexact_values(const Table& table, const Row& row, const std::vector<size_t>& columns);

  bool leaves_out_keyless(const Topic& topic);
  bool needs_unchanged_values(const Prepared& table);
  void note_first_row(Topic& topic);
  void write_insert(Table& table, const Place& place, char operation, bool may_skip = false);
  void write_delete(Table& table, const Place& place);
  void write_change_of_key(Table& table, const Place& place);

  bool write_step(const Topic& topic, const HeldRows::Place& at, const Step& step,
                  const StepSource& source, bool is_needed);
  void write_large_step(const Topic& topic, const HeldRows::Place& at, const Step& step,
                        const StepSource& source);

  HeldRows::Place place_of(const Prepared& table, const Key& key, const Row& row);
  void send(const Prepared& table, const Key& key, const Row& row,
            std::optional<std::string_view> value);
  void send(const Topic& topic, Event event, bool is_noted = true);

  Sink& sink_;
  const Context& context_;
  Topics& topics_;
  const Style style_;
  const std::string message_opening_;
  std::vector<Header> headers_;

  const Row no_row_;
  Row old_row_;
  Row new_row_;
  Key old_key_;
  Key new_key_;
  std::string value_;

  std::string exact_values_;      // those that the value has inexactly, as an object
  std::set<std::string> warned_;  // the tables and columns that the user has been told of

  // The topic and the schemas of the latest step, which the next mostly shares, and the opening for
  // them.
  std::tuple<std::string, std::string, std::string> step_schemas_;
  std::string step_opening_;
};

}  // namespace wal2json::command::debezium
