#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "support/connection.h"

namespace wal2json::test {

// A position in the WAL.
struct Lsn {
  uint64_t value = 0;

  static Lsn parse(const std::string& text);
  std::string text() const;
  auto operator<=>(const Lsn&) const = default;
};

// An option for the plugin. Only the replication protocol can send one with no value.
struct Option {
  std::string name;
  std::optional<std::string> value;
};
using Options = std::vector<Option>;

// One message from the plugin. The replication protocol carries no xid, so there it is 0.
struct Message {
  Lsn lsn;
  uint32_t xid = 0;
  std::string data;

  bool operator==(const Message&) const = default;
};
using Messages = std::vector<Message>;

std::ostream& operator<<(std::ostream& out, const Lsn& lsn);
std::ostream& operator<<(std::ostream& out, const Option& option);
std::ostream& operator<<(std::ostream& out, const Message& message);

std::vector<std::string> data_of(const Messages& messages);

// Makes all that was written so far decodable, non-transactional messages too, and gives its end.
// It adds nothing to a slot's output. The connection must be outside a transaction.
Lsn flush_wal(Connection& connection);

// How far to read through SQL, and with which function.
struct Reading {
  std::optional<Lsn> upto_lsn;
  std::optional<int> upto_changes;
  bool binary = false;  // the bytes as written, with no conversion to the client's encoding
};

// A logical replication slot, read through SQL. It lasts as long as its database.
class Slot {
 public:
  // Creates a slot with a name of its own. two_phase needs PostgreSQL 14.
  explicit Slot(Connection& connection, const std::string& plugin = "wal2json",
                bool two_phase = false);

  const std::string& name() const { return name_; }

  // The same slot, read through another connection.
  Slot through(Connection& connection) const;

  Messages peek(const Options& options = {}, const Reading& reading = {}) const;
  Messages get(const Options& options = {}, const Reading& reading = {}) const;

  Lsn confirmed_lsn() const;
  void advance(Lsn lsn) const;
  // A walsender lets go of its slot a moment after its client has left.
  void wait_until_free() const;
  void drop() const;

 private:
  Messages read(const std::string& verb, const Options& options, const Reading& reading) const;

  Connection* connection_;
  std::string name_;
};

}  // namespace wal2json::test
