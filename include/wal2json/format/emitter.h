#pragma once

// The interfaces between a format and the code around it. Any call may longjmp, and decoding can go
// on afterwards, so a record that was left unfinished must do no harm.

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

// The records of a format that describes each table apart from its rows.
class RelationEmitter {
 public:
  // What the record says besides the table's name and OID.
  virtual std::string_view description(const Layout& layout) const = 0;
  virtual void relation(const Transaction& transaction, const Layout& layout, Lsn lsn) = 0;

  // A description without what a mere VACUUM FULL can change. It lasts until the next call.
  virtual std::string_view definition(const Table& table) = 0;
  virtual void gone(const Transaction& transaction, const Gone& gone) = 0;
  virtual void stale(const Transaction& transaction, const Stale& stale) = 0;

 protected:
  ~RelationEmitter() = default;
};

// The records of a format that can send a transaction before it has committed.
class InProgressEmitter {
 public:
  virtual void stream_start(const Transaction& transaction, bool first) = 0;
  virtual void stream_stop(const Transaction& transaction) = 0;
  virtual void stream_abort(const Transaction& transaction) = 0;
  virtual void stream_commit(const Transaction& transaction) = 0;

  virtual void begin_prepare(const Transaction& transaction, std::string_view gid) = 0;
  // `action` is prepare, stream_prepare or commit_prepared.
  virtual void end_phase(std::string_view action, const Transaction& transaction,
                         std::string_view gid) = 0;
  virtual void rollback_prepared(const Transaction& transaction, std::string_view gid,
                                 Lsn prepare_end_lsn) = 0;

 protected:
  ~InProgressEmitter() = default;
};

// One output format.
class Emitter {
 public:
  // Does all the work that is the same for every row of the table. The result lives in `arena`.
  virtual const Layout& compile(const Table& table, Arena& arena) = 0;

  virtual void begin(const Transaction& transaction) = 0;
  virtual void change(const Transaction& transaction, const Change& change) = 0;
  virtual void truncate(const Transaction& transaction, const Truncate& truncate) = 0;
  virtual void commit(const Transaction& transaction) = 0;

  // `transaction` is null for a message that is not transactional.
  virtual void message(const Transaction* transaction, const Message& message) = 0;

  // Each is null unless the format, under the consumer's options, has such records.
  virtual RelationEmitter* relations() { return nullptr; }
  virtual InProgressEmitter* in_progress() { return nullptr; }

 protected:
  ~Emitter() = default;
};

}  // namespace wal2json
