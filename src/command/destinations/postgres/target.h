#pragma once

// The connection to the target, and its one open transaction.

#include "command/model/table.h"
#include "command/pg/connection.h"

namespace wal2json::command::postgres {

constexpr std::string_view kFailedCheck = "23514";  // a SQLSTATE

// Why the target cannot take something of one table's. The others can go on.
using Rejection = std::optional<ServerError>;

// Whether another try may succeed, so that no table is to blame.
bool is_passing(const ServerError& error);

class Target {
 public:
  // Text is exchanged in that encoding.
  Target(const std::string& uri, const std::string& encoding);

  Connection& connection() { return connection_; }
  std::string literal(std::string_view text) const { return connection_.literal(text); }
  int major() const { return connection_.major(); }

  // Keeps triggers, rules and foreign keys from firing, if the role may.
  void act_as_replica();
  bool is_replica() const { return is_replica_; }

  // What would let it, as a sentence.
  std::string grant_for_replica() const;

  // `read` begins no transaction, and `write` does if none is open.
  Result read(const std::string& sql) { return connection_.query(sql); }
  Result write(const std::string& sql);

  // Undoes the work if the target rejects it, or if it throws an Error of the kind kTable.
  Rejection attempt(const std::function<void()>& work);
  Rejection attempt(const std::string& sql);

  // Throws the rejection of the last of these, unless one of them is accepted.
  void write_one_of(const std::vector<std::string>& alternatives);

  void commit(const std::string& last_sql = "");
  void roll_back();

  void create_schema(const std::string& name);

  // Takes a kind such as TABLE or TYPE. The new name must be free.
  void rename(std::string_view kind, const TableName& from, const TableName& to);

  // A free name that is like that one, for something that is in another's way.
  TableName spare_name(const TableName& name);

 private:
  Rejection undo(const ServerError& error);

  Connection connection_;
  bool is_replica_ = false;
  bool is_in_transaction_ = false;
};

}  // namespace wal2json::command::postgres
