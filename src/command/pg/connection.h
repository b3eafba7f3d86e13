#pragma once

// A connection to the server. A failure becomes an Error of the right kind, no message holds the
// password, and every wait for a result ends when the user asks the program to stop.

#include <libpq-fe.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command/base/owned.h"
#include "command/base/process.h"

namespace wal2json::command {

// As on psql's command line. libpq fills in the rest from the environment and its files.
struct Address {
  std::string dbname;
  std::string host;
  std::string port;
  std::string user;
  std::string client_encoding = "UTF8";  // unless `dbname` names one
  std::string target_session_attrs;
  bool overrides_dbname = false;  // the host, the port and the user win over a connection string

  // Values are wanted just as they are stored: money whatever its currency, and in a SQL_ASCII
  // database text whatever its bytes.
  bool keeps_stored_values = false;

  bool operator==(const Address&) const = default;
};

inline constexpr std::string_view kLockTimeout = "55P03";

// An error that the server has sent.
struct ServerError : Error {
  ServerError(Error error, std::string_view sqlstate)
      : Error(std::move(error)), sqlstate(sqlstate) {}

  std::string sqlstate;
  bool has_constraint = false;
};

ServerError error_of(const PGresult* result);

inline Error no_answer_within(Milliseconds time) {
  return {Error::kTransient, fmt::format("the server has not answered for {} s", time / 1s)};
}

class Result {
 public:
  explicit Result(PGresult* result, bool mends_text = false)
      : result_(result), mends_text_(mends_text) {}

  PGresult* get() const { return result_.get(); }
  int rows() const { return PQntuples(get()); }

  // NULL is empty text, zero and false.
  std::string text(int row, const char* column) const;
  std::string_view bytes(int row, const char* column) const;  // never mended
  uint64_t number(int row, const char* column) const;
  Lsn lsn(int row, const char* column) const;
  bool flag(int row, const char* column) const { return text(row, column) == "t"; }

 private:
  Owned<PGresult, PQclear> result_;
  bool mends_text_;
};

// Runs a query, for code that serves both the engine's thread and a job's.
using Ask = std::function<Result(const std::string&)>;

// The one field of a message of a binary COPY. It is empty in the last.
std::string_view field_of(std::string_view message);

// One message of a COPY or of the replication protocol.
struct CopyData {
  Owned<char, PQfreemem> memory;
  std::string_view bytes;
};

struct Statement {
  std::string sql;
  std::vector<std::string> arrays;  // its parameters, of type text[] and in binary form
};

struct Outcomes {
  std::vector<uint64_t> rows;        // of each statement that succeeded
  std::optional<ServerError> error;  // of the next, after which none was run
};

class Connection {
 public:
  // Called at each tick of a wait. It may throw, to give up.
  using Watch = std::function<void()>;

  // By SQLSTATE, the functions that take a notice's detail in place of the user.
  using Listeners = std::map<std::string, std::function<void(const std::string&)>>;

  using Keywords = std::vector<std::pair<std::string, std::string>>;

  enum class Mode : uint8_t { kSql, kReplication };
  enum class Copy : uint8_t { kMessage, kNothingYet, kEnded };

  static Connection open(const Address& address);

  // Throws if a connection string cannot be read, without repeating it.
  static void check_string(const std::string& text);

  // Those that reach the very server that this one did. They include any password.
  Keywords keywords_for_same_server() const;

  // Connects to the very server that this one reached, whatever other hosts the address has. It
  // starts with this one's listeners.
  Connection another(Mode mode) const;

  Listeners& listeners() { return *listeners_; }

  // From now on, a query that takes longer than this is an error. Zero is no limit.
  void limit_waits(Milliseconds longest) { longest_wait_ = longest; }

  // From now on, a request to stop ends only a wait that has lasted this long.
  void delay_stops(Milliseconds grace) { grace_ = grace; }

  void close() { connection_.reset(); }

  bool has_several_hosts() const;
  int major() const { return PQserverVersion(get()) / 10000; }
  int process() const { return PQbackendPID(get()); }
  int socket() const { return PQsocket(get()); }
  std::string parameter(const char* name) const;
  std::string literal(std::string_view text) const;

  // Whether UTF-8 was asked of a SQL_ASCII database. The session then takes any bytes, since the
  // server would refuse a whole result or notice for one that is not UTF-8.
  bool needs_utf8_checked() const { return needs_utf8_checked_; }

  // A command that starts a COPY returns as soon as it has. A wait that is given up is cancelled.
  Result query(const std::string& sql, const Watch& watch = {});
  void cancel() const;

  Ask asker() {
    return [this](const std::string& sql) { return query(sql); };
  }

  bool is_in_transaction() const {
    return PQtransactionStatus(get()) == PQTRANS_INTRANS ||
           PQtransactionStatus(get()) == PQTRANS_INERROR;
  }

  // Sends them all before it waits for an answer.
  Outcomes pipeline(std::span<const Statement* const> statements);

  // Each runs a whole COPY. The first gives the number of rows.
  uint64_t copy_in(const std::string& sql, std::string_view data);
  void copy_out(const std::string& sql, const std::function<void(std::string_view)>& take);

  // Runs queries that a stream can do without, and gives whether they were answered in time. A
  // shutdown ends SQL sessions first, and the stream must go on to its end all the same.
  bool try_asking(const std::function<void()>& ask);

  // For a replication connection.
  Result identify_system();

  // None of these waits. `receive` takes in what the socket has, and `next_copy_data` hands it on.
  void receive();
  Copy next_copy_data(CopyData& data);
  void send_copy_data(std::string_view bytes);
  void send_copy_end();

  // Throws if the COPY has ended with an error.
  void finish_copy(const Watch& watch = {});

  // Whether the socket can be read before the timeout.
  bool wait_for_input(Milliseconds timeout) const;

 private:
  Connection(const Keywords& keywords, bool expand_dbname, bool keeps_stored_values);

  PGconn* get() const { return connection_.get(); }
  Keywords keywords() const;
  Result results(const Watch& watch);
  void wait_for_result(const Watch& watch, const std::optional<ServerError>& error);
  Watch watch_for_stop() const;
  [[noreturn]] void fail() const;

  std::unique_ptr<Listeners> listeners_ = std::make_unique<Listeners>();
  Milliseconds longest_wait_ = 0ms;
  Milliseconds grace_ = 0ms;
  Owned<PGconn, PQfinish> connection_;
  bool keeps_stored_values_;
  bool needs_utf8_checked_ = false;
};

// Whether libpq would give a connection that value by itself, whatever service it is for.
bool goes_without_saying(const std::string& keyword, const std::string& value);

}  // namespace wal2json::command
