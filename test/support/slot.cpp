#include "support/slot.h"

#include <atomic>
#include <sstream>
#include <utility>

#include "support/schema_check.h"
#include "support/wait.h"

namespace wal2json::test {
namespace {

std::string new_slot_name() {
  static std::atomic<int> count = 0;
  return "slot_" + std::to_string(++count);
}

std::string decode_bytea(const std::string& text) {
  size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text.c_str()), &size), &PQfreemem);
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

std::string array_of(const Options& options) {
  std::string elements;
  for (const auto& [name, value] : options) {
    if (!value) throw std::logic_error("SQL cannot send the option " + name + " with no value");
    elements += (elements.empty() ? "" : ", ") + quote_literal(name) + ", " + quote_literal(*value);
  }
  return "ARRAY[" + elements + "]::text[]";
}

}  // namespace

Lsn Lsn::parse(const std::string& text) {
  const std::string low = text.substr(text.find('/') + 1);
  return {std::stoull(text, nullptr, 16) << 32 | std::stoull(low, nullptr, 16)};
}

std::string Lsn::text() const {
  std::ostringstream out;
  out << std::hex << std::uppercase << (value >> 32) << '/' << static_cast<uint32_t>(value);
  return out.str();
}

std::ostream& operator<<(std::ostream& out, const Lsn& lsn) {
  return out << lsn.text();
}

std::ostream& operator<<(std::ostream& out, const Option& option) {
  return out << option.name << (option.value ? '=' + quote_literal(*option.value) : "");
}

std::ostream& operator<<(std::ostream& out, const Message& message) {
  return out << message.lsn << " xid " << message.xid << ' ' << message.data;
}

std::vector<std::string> data_of(const Messages& messages) {
  std::vector<std::string> data;
  data.reserve(messages.size());
  for (const Message& message : messages) data.push_back(message.data);
  return data;
}

Lsn flush_wal(Connection& connection) {
  // A commit flushes only if its transaction has an id and wrote WAL. Decoding ignores this WAL.
  return Lsn::parse(
      connection.value("SELECT pg_create_restore_point('flush'), txid_current(),"
                       " set_config('synchronous_commit', 'local', true)"));
}

Slot::Slot(Connection& connection, const std::string& plugin, bool two_phase)
    : connection_(&connection), name_(new_slot_name()) {
  connection.exec(two_phase ? "SELECT pg_create_logical_replication_slot($1, $2, false, true)"
                            : "SELECT pg_create_logical_replication_slot($1, $2)",
                  {name_, plugin});
}

Slot Slot::through(Connection& connection) const {
  Slot slot = *this;
  slot.connection_ = &connection;
  return slot;
}

Messages Slot::peek(const Options& options, const Reading& reading) const {
  return read("peek", options, reading);
}

Messages Slot::get(const Options& options, const Reading& reading) const {
  return read("get", options, reading);
}

Lsn Slot::confirmed_lsn() const {
  return Lsn::parse(connection_->value(
      "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1", {name_}));
}

void Slot::advance(Lsn lsn) const {
  connection_->exec("SELECT pg_replication_slot_advance($1, $2)", {name_, lsn.text()});
}

void Slot::wait_until_free() const {
  wait_until(name_ + " to be free", [this] {
    return connection_->value("SELECT active FROM pg_replication_slots WHERE slot_name = $1",
                              {name_}) == "f";
  });
}

void Slot::drop() const {
  wait_until_free();
  connection_->exec("SELECT pg_drop_replication_slot($1)", {name_});
}

Messages Slot::read(const std::string& verb, const Options& options, const Reading& reading) const {
  const std::string sql =
      "SELECT lsn, xid, data FROM pg_logical_slot_" + verb + (reading.binary ? "_binary" : "") +
      "_changes(" + quote_literal(name_) + ", " +
      (reading.upto_lsn ? quote_literal(reading.upto_lsn->text()) : "NULL") + ", " +
      (reading.upto_changes ? std::to_string(*reading.upto_changes) : "NULL") + ", VARIADIC " +
      array_of(options) + ')';
  Messages messages;
  for (Row& row : connection_->query(sql)) {
    std::string data = std::move(row[2]).value();
    messages.push_back({.lsn = Lsn::parse(row[0].value()),
                        .xid = static_cast<uint32_t>(std::stoul(row[1].value())),
                        .data = reading.binary ? decode_bytea(data) : std::move(data)});
  }
  if (is_checked_against_schema(options, *connection_)) {
    for (const Message& message : messages) keep_for_schema_check(message.data);
  }
  return messages;
}

}  // namespace wal2json::test
