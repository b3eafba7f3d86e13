#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <memory>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/wait.h"

namespace wal2json::test {

using Value = std::optional<std::string>;  // as text; empty for NULL
using Row = std::vector<Value>;
using Rows = std::vector<Row>;
using Parameters = std::vector<Value>;

// An error or a notice. A field that the server did not send is empty.
struct Diagnostic {
  std::string severity;
  std::string sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  std::string context;

  static Diagnostic from(const PGresult* result);
  bool operator==(const Diagnostic&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Diagnostic& diagnostic);

// A failed statement, or a lost connection.
struct SqlError : std::runtime_error {
  SqlError(Diagnostic cause, const std::string& statement);
  Diagnostic diagnostic;
};

// The error that an action raises. Throws if it raises none.
template <typename Action>
Diagnostic error_of(Action action) {
  try {
    action();
  } catch (const SqlError& error) {
    return error.diagnostic;
  }
  throw std::logic_error("expected an error from the server, and there was none");
}

std::string quote_literal(std::string_view text);
std::string quote_identifier(std::string_view name);

// A libpq connection. Statements throw SqlError when they fail, and Timeout when they are stuck.
class Connection {
 public:
  explicit Connection(const std::string& conninfo);

  // Without parameters, sql may be several statements; the rows are the last one's.
  void exec(const std::string& sql, const Parameters& parameters = {});
  Rows query(const std::string& sql, const Parameters& parameters = {});
  // The first column, and the only row's first column. Neither may be NULL.
  std::vector<std::string> column(const std::string& sql, const Parameters& parameters = {});
  std::string value(const std::string& sql, const Parameters& parameters = {});
  // The error that a statement must raise.
  Diagnostic error(const std::string& sql, const Parameters& parameters = {});

  // A statement in the background: send it, do something else, then finish it.
  void send(const std::string& sql, const Parameters& parameters = {});
  bool busy();
  void cancel();
  Rows finish();

  // The notices and warnings since the last call.
  std::vector<Diagnostic> take_notices();

  // For statements that rightly take longer than kPatience.
  void set_patience(std::chrono::milliseconds limit) { patience_ = limit; }

  int backend_pid() const { return PQbackendPID(raw()); }
  int server_major() const { return PQserverVersion(raw()) / 10000; }
  PGconn* raw() const { return connection_.get(); }

  // Reads what the server sends next. False if the deadline comes first.
  bool receive(Clock::time_point deadline);

 private:
  // On the heap, so that libpq's pointer to it survives a move.
  std::unique_ptr<std::vector<Diagnostic>> notices_ = std::make_unique<std::vector<Diagnostic>>();
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  std::chrono::milliseconds patience_ = kPatience;
  std::string statement_;
};

}  // namespace wal2json::test
