#pragma once

// Format 3: rows as objects, with each table described once, in an R record. Every record is one
// line, and fits docs/format-3.schema.json.

#include <string_view>

#include "wal2json/format/emitter.h"
#include "wal2json/format/fields.h"
#include "wal2json/options/options.h"

namespace wal2json {

class Format3 final : public Emitter, private RelationEmitter, private InProgressEmitter {
 public:
  Format3(const Options& options, Sink& sink, Buffer& scratch);

  const Layout& compile(const Table& table, Arena& arena) override;
  void begin(const Transaction& transaction) override;
  void change(const Transaction& transaction, const Change& change) override;
  void truncate(const Transaction& transaction, const Truncate& truncate) override;
  void commit(const Transaction& transaction) override;
  void message(const Transaction* transaction, const Message& message) override;
  RelationEmitter* relations() override { return options_.include_relations ? this : nullptr; }
  InProgressEmitter* in_progress() override { return this; }

 private:
  enum class Side : bool { kStart, kEnd };

  std::string_view description(const Layout& layout) const override;
  void relation(const Transaction& transaction, const Layout& layout, Lsn lsn) override;
  std::string_view definition(const Table& table) override;
  void gone(const Transaction& transaction, const Gone& gone) override;
  void stale(const Transaction& transaction, const Stale& stale) override;

  void stream_start(const Transaction& transaction, bool first) override;
  void stream_stop(const Transaction& transaction) override;
  void stream_abort(const Transaction& transaction) override;
  void stream_commit(const Transaction& transaction) override;
  void begin_prepare(const Transaction& transaction, std::string_view gid) override;
  void end_phase(std::string_view action, const Transaction& transaction,
                 std::string_view gid) override;
  void rollback_prepared(const Transaction& transaction, std::string_view gid,
                         Lsn prepare_end_lsn) override;

  Buffer& open_notice(std::string_view action, const Transaction& transaction, Lsn lsn);
  Buffer& open_with_xid(std::string_view action, const Transaction& transaction);
  Buffer& open_boundary(std::string_view action, const Transaction& transaction, Side side);
  void close_boundary(Buffer& out, Side side);

  const Options& options_;
  Sink& sink_;
  Buffer& scratch_;
  TransactionFields transaction_fields_;
};

}  // namespace wal2json
