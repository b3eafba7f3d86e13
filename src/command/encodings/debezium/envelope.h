#pragma once

// What surrounds the rows in an event: where it comes from, when, and the schemas of all that.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command/encodings/debezium/types.h"
#include "command/encodings/encoding.h"

namespace wal2json::command::debezium {

Schema envelope_schema(std::string_view topic, const Schema& before, const Schema& after);
Schema message_key_schema();
Schema message_schema();

// The headers that name the connector. Kafka Connect writes a header with no schema or quotes.
std::vector<Header> context_headers(std::string_view name);

// The member "source", with all that is the same for a transaction or a copy made ready.
class SourceInfo {
 public:
  static SourceInfo of_transaction(const Context& context, const Change& begin,
                                   std::optional<Lsn> previous_commit);

  // Of a copy, or of a message that is in no transaction.
  static SourceInfo of_now(const Context& context, std::optional<Lsn> previous_commit);

  // `table` is as Table::json_name, and `snapshot` is JSON.
  void put(std::string& out, std::string_view table, std::optional<Lsn> lsn,
           std::string_view snapshot = "null") const;

 private:
  SourceInfo(const Context& context, int64_t microseconds, std::string_view xid,
             std::optional<Lsn> previous_commit);

  std::string before_snapshot_;
  std::string before_sequence_end_;
  std::string before_table_;
  std::string before_lsn_;
};

int64_t nanoseconds_now();

// The members that follow "source" in an event about a table, and the closing brace.
void put_ending(std::string& out, char operation);

}  // namespace wal2json::command::debezium
