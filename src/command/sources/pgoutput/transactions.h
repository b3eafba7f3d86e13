#pragma once

// What the plugin's records have of a transaction, and pgoutput's messages only in part.

#include "command/sources/pgoutput/memory.h"
#include "command/sources/pgoutput/protocol.h"
#include "command/sources/pgoutput/setup.h"

namespace wal2json::command::pgoutput {

class TransactionDetails {
 public:
  TransactionDetails(const Setup& setup, Connection& sql) : setup_(setup), sql_(sql) {}

  // As a JSON string, which lasts until the next call. It is empty unless the format shows it.
  std::string_view timestamp(int64_t time);

  // 0 if no option needs it, or if the origin has been dropped.
  uint16_t number_of(const Origin& origin);

 private:
  int32_t offset_of_zone(int64_t time);

  const Setup& setup_;
  Connection& sql_;
  HeapBuffer timestamp_;
  std::optional<int64_t> minute_;  // for which the offset holds
  int32_t offset_ = 0;
  std::map<std::string, uint16_t, std::less<>> origins_;
};

// Format 3's record, whatever the format is.
std::string begin_line(const Begin& begin);

}  // namespace wal2json::command::pgoutput
