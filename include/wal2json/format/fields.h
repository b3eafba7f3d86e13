#pragma once

// Pieces of records that more than one format writes. Any text that comes from a user is escaped
// here.

#include <optional>
#include <string_view>

#include "wal2json/format/emitter.h"
#include "wal2json/json/buffer.h"
#include "wal2json/options/options.h"

namespace wal2json {

void put_optional_string(Buffer& out, std::optional<std::string_view> text);
void put_hex_string(Buffer& out, std::string_view bytes);
void put_lsn_string(Buffer& out, Lsn lsn);
void put_optional_lsn(Buffer& out, std::optional<Lsn> lsn);

// "schema":"...","table":"..."
void put_table_name(Buffer& out, const TableName& name);

// Likewise, and "oid":...
void put_named_table(Buffer& out, const NamedTable& table);

// ,"partition":{...},"bound":...
void put_partition(Buffer& out, const NamedTable& partition, std::optional<std::string_view> bound);

// The table as above, "reason":"...", and any partition.
void put_gone(Buffer& out, const Gone& gone);
void put_stale(Buffer& out, const Stale& stale);

// {"action":"X"
inline void open_action(Buffer& out, char letter) {
  out.put(R"({"action":"?")");
  out.data()[out.size() - 2] = letter;
}

// The fields that include-xids, include-timestamp, include-origin and include-lsn add to a record
// in formats 2 and 3, each with a comma before it.
class TransactionFields {
 public:
  explicit TransactionFields(const Options& options);

  void put(Buffer& out, const Transaction* transaction, Lsn lsn) const {
    if (any_) put_fields(out, transaction, lsn);
  }

  // Likewise for a row or a truncation, which include-change-id gives one more.
  void put_for_change(Buffer& out, const Transaction& transaction, Lsn lsn,
                      uint32_t ordinal) const {
    if (any_) put_change_fields(out, transaction, lsn, ordinal);
  }

 private:
  void put_change_fields(Buffer& out, const Transaction& transaction, Lsn lsn,
                         uint32_t ordinal) const;
  void put_fields(Buffer& out, const Transaction* transaction, Lsn lsn) const;
  void put_transaction(Buffer& out, const Transaction& transaction) const;
  void put_no_transaction(Buffer& out) const;

  const Options& options_;
  bool any_;
};

// The parts of an M record before and after its content, in formats 2 and 3.
void open_message(Buffer& out, const TransactionFields& transaction_fields,
                  const Transaction* transaction, const Message& message);
void close_message(Buffer& out, Sink& sink, const Message& message);

}  // namespace wal2json
