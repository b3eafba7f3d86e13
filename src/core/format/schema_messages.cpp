#include "wal2json/format/schema_messages.h"

#include "wal2json/format/fields.h"

namespace wal2json {

void SchemaMessages::name(const Transaction& transaction, const NamedTable& table, Lsn lsn) {
  open("R");
  put_named_table(content_, table);
  close(transaction, lsn);
}

void SchemaMessages::gone(const Transaction& transaction, const Gone& gone) {
  open("gone");
  put_gone(content_, gone);
  close(transaction, gone.lsn);
}

void SchemaMessages::stale(const Transaction& transaction, const Stale& stale) {
  open("stale");
  put_stale(content_, stale);
  close(transaction, stale.lsn);
}

void SchemaMessages::open(std::string_view action) {
  content_.clear();
  content_.put(R"({"action":")");
  content_.put(action);
  content_.put(R"(",)");
}

void SchemaMessages::close(const Transaction& transaction, Lsn lsn) {
  content_.put('}');
  const std::string_view text = content_.view();
  const bool is_real = !transaction.is_snapshot;
  emitter_.message(
      is_real ? &transaction : nullptr,
      {.lsn = lsn, .transactional = is_real, .prefix = kPrefix, .content = text, .text = text});
}

}  // namespace wal2json
