#pragma once

#include <string_view>

#include "wal2json/format/emitter.h"
#include "wal2json/format/fields.h"
#include "wal2json/options/options.h"

namespace wal2json {

// Rows as objects, with each table described once, in an R record.
class Format3 final : public Emitter {
 public:
  Format3(const Options& options, Sink& sink, Buffer& scratch);

  const Layout& compile(const Table& table, Arena& arena) override;
  void begin(const Transaction& transaction) override;
  void change(const Transaction& transaction, const Change& change) override;
  void truncate(const Transaction& transaction, const Truncate& truncate) override;
  void commit(const Transaction& transaction) override;
  void message(const Transaction* transaction, const Message& message) override;

  // What a table's R record says. Two R records mean the same if these are equal.
  static std::string_view description(const Layout& layout);
  void relation(const Transaction& transaction, const Layout& layout, Lsn lsn);

  void stream_start(const Transaction& transaction, bool first);
  void stream_stop(const Transaction& transaction);
  void stream_abort(const Transaction& transaction);
  void stream_commit(const Transaction& transaction);

  void begin_prepare(const Transaction& transaction, std::string_view gid);
  // `action` is prepare, stream_prepare or commit_prepared.
  void end_phase(std::string_view action, const Transaction& transaction, std::string_view gid);
  void rollback_prepared(const Transaction& transaction, std::string_view gid, Lsn prepare_end_lsn);

 private:
  enum class Side : bool { kStart, kEnd };

  Buffer& open_with_xid(std::string_view action, const Transaction& transaction);
  Buffer& open_boundary(std::string_view action, const Transaction& transaction, Side side);
  void close_boundary(Buffer& out, Side side);

  const Options& options_;
  Sink& sink_;
  Buffer& scratch_;
  Stamp stamp_;
};

}  // namespace wal2json
