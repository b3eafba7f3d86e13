#pragma once

#include <cstddef>

#include "wal2json/arena.h"
#include "wal2json/format/events.h"
#include "wal2json/format/table.h"
#include "wal2json/json/buffer.h"

namespace wal2json {

// The server cannot send 1 GB. The rest is room for its headers and a batch's commit record.
inline constexpr size_t kMaxRecordSize = (size_t{1} << 30) - (size_t{64} << 10);

// Where records go. A record is a message of its own, unless the sink joins them in batches.
class Sink {
 public:
  // Starts a record, and forgets any that was left unfinished. The buffer may already hold bytes.
  virtual Buffer& open() = 0;
  virtual void close() = 0;

  // Closes a record after which the client may acknowledge, so that nothing can be held back.
  virtual void close_and_flush() = 0;
  virtual void flush() = 0;

 protected:
  ~Sink() = default;
};

// One output format. Any call may longjmp.
class Emitter {
 public:
  virtual const Layout& compile(const Table& table, Arena& arena) = 0;

  virtual void begin(const Transaction& transaction) = 0;
  virtual void change(const Transaction& transaction, const Change& change) = 0;
  virtual void truncate(const Transaction& transaction, const Truncate& truncate) = 0;
  virtual void commit(const Transaction& transaction) = 0;

  // `transaction` is null for a message that is not transactional.
  virtual void message(const Transaction* transaction, const Message& message) = 0;

 protected:
  ~Emitter() = default;
};

}  // namespace wal2json
