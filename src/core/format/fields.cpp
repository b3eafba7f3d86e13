#include "wal2json/format/fields.h"

#include <endian.h>

#include "wal2json/bytes.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/hex.h"
#include "wal2json/values/integer.h"

namespace wal2json {

void put_optional_string(Buffer& out, std::optional<std::string_view> text) {
  if (text) {
    put_string(out, *text);
  } else {
    out.put("null");
  }
}

void put_hex_string(Buffer& out, std::string_view bytes) {
  out.put('"');
  put_hex(out, bytes);
  out.put('"');
}

void put_lsn_string(Buffer& out, Lsn lsn) {
  out.put('"');
  put_lsn(out, lsn);
  out.put('"');
}

void put_optional_lsn(Buffer& out, std::optional<Lsn> lsn) {
  if (lsn) {
    put_lsn_string(out, *lsn);
  } else {
    out.put("null");
  }
}

void put_table_name(Buffer& out, const TableName& name) {
  out.put(R"("schema":)");
  put_string(out, name.schema);
  out.put(R"(,"table":)");
  put_string(out, name.table);
}

void put_named_table(Buffer& out, const NamedTable& table) {
  put_table_name(out, table.name);
  out.put(R"(,"oid":)");
  put_integer(out, table.oid);
}

void put_partition(Buffer& out, const NamedTable& partition,
                   std::optional<std::string_view> bound) {
  out.put(R"(,"partition":{)");
  put_named_table(out, partition);
  out.put(R"(},"bound":)");
  put_optional_string(out, bound);
}

void put_gone(Buffer& out, const Gone& gone) {
  constexpr std::array kReasons{"dropped", "unlogged", "unselected"};
  put_named_table(out, gone.table);
  out.put(R"(,"reason":)");
  put_string(out, kReasons[static_cast<size_t>(gone.reason)]);
}

void put_stale(Buffer& out, const Stale& stale) {
  constexpr std::array kReasons{"selected", "attached", "detached", "truncated",
                                "filter",   "values",   "rewrite",  "unknown"};
  put_named_table(out, stale.table);
  out.put(R"(,"reason":)");
  put_string(out, kReasons[static_cast<size_t>(stale.reason)]);
  if (stale.partition) put_partition(out, *stale.partition, stale.bound);
  if (!stale.condition) return;
  out.put(R"(,"condition":)");
  put_string(out, *stale.condition);
}

TransactionFields::TransactionFields(const Options& options)
    : options_(options),
      any_(options.include_xids || options.include_timestamp || options.include_origin ||
           options.include_lsn || options.stream_changes || options.include_change_id) {}

// Transactions come in the order of their commits, and a transaction's changes in that of the WAL.
// No change that a snapshot lacks was committed before the snapshot's position.
void TransactionFields::put_change_fields(Buffer& out, const Transaction& transaction, Lsn lsn,
                                          uint32_t ordinal) const {
  put_fields(out, &transaction, lsn);
  if (!options_.include_change_id) return;
  std::array<char, 2 * sizeof(Lsn) + sizeof ordinal> id{};
  store(&id[0], htobe64(transaction.is_snapshot ? lsn : transaction.commit_lsn));
  store(&id[sizeof(Lsn)], htobe64(transaction.is_snapshot ? 0 : lsn));
  store(&id[2 * sizeof(Lsn)], htobe32(ordinal));
  out.put(R"(,"id":)");
  put_hex_string(out, {id.data(), id.size()});
}

void TransactionFields::put_fields(Buffer& out, const Transaction* transaction, Lsn lsn) const {
  // The message that starts a snapshot has neither a transaction nor a position.
  const bool in_snapshot = transaction != nullptr ? transaction->is_snapshot : lsn == 0;
  if (transaction != nullptr && !in_snapshot) {
    put_transaction(out, *transaction);
  } else {
    put_no_transaction(out);
  }
  if (options_.include_lsn) {
    out.put(R"(,"lsn":)");
    put_optional_lsn(out, in_snapshot ? std::nullopt : std::optional(lsn));
  }
}

void TransactionFields::put_transaction(Buffer& out, const Transaction& transaction) const {
  if (options_.include_xids || transaction.in_progress) {
    out.put(R"(,"xid":)");
    put_integer(out, transaction.xid);
  }
  if (transaction.subxid != 0) {
    out.put(R"(,"subxid":)");
    put_integer(out, transaction.subxid);
  }
  if (options_.include_timestamp && !transaction.in_progress) {
    out.put(R"(,"timestamp":)");
    out.put(transaction.timestamp);
  }
  if (options_.include_origin) {
    out.put(R"(,"origin":)");
    put_integer(out, transaction.origin);
  }
}

void TransactionFields::put_no_transaction(Buffer& out) const {
  if (options_.include_xids) out.put(R"(,"xid":null)");
  if (options_.include_timestamp) out.put(R"(,"timestamp":null)");
  if (options_.include_origin) out.put(R"(,"origin":null)");
}

void open_message(Buffer& out, const TransactionFields& transaction_fields,
                  const Transaction* transaction, const Message& message) {
  open_action(out, 'M');
  transaction_fields.put(out, transaction, message.lsn);
  out.put(R"(,"transactional":)");
  out.put_bool(message.transactional);
  out.put(R"(,"prefix":)");
  put_string(out, message.prefix);
}

void close_message(Buffer& out, Sink& sink, const Message& message) {
  out.put('}');
  if (message.transactional) {
    sink.close();
  } else {
    sink.close_and_flush();
  }
}

}  // namespace wal2json
