#pragma once

// Format 2: a record for each change, with every column's name and type beside its value. Under the
// options of the original wal2json, its bytes are the original's.

#include "wal2json/format/emitter.h"
#include "wal2json/format/fields.h"
#include "wal2json/options/options.h"

namespace wal2json {

class Format2 final : public Emitter {
 public:
  Format2(const Options& options, Sink& sink, Buffer& scratch);

  const Layout& compile(const Table& table, Arena& arena) override;
  void begin(const Transaction& transaction) override;
  void change(const Transaction& transaction, const Change& change) override;
  void truncate(const Transaction& transaction, const Truncate& truncate) override;
  void commit(const Transaction& transaction) override;
  void message(const Transaction* transaction, const Message& message) override;

 private:
  void put_boundary(char letter, const Transaction& transaction);
  void put_name(Buffer& out, const TableName& name) const;
  void put_column_head(Buffer& out, const Column& column) const;
  void put_column_tail(Buffer& out, const Column& column) const;
  void put_primary_key(Buffer& out, const Table& table) const;

  const Options& options_;
  Sink& sink_;
  Buffer& scratch_;
  TransactionFields transaction_fields_;
};

}  // namespace wal2json
