#include "command/pg/connection.h"

#include <poll.h>

#include <array>
#include <cstdlib>
#include <future>
#include <optional>
#include <thread>

namespace wal2json::command {
namespace {

using ConnectionOptions = Owned<PQconninfoOption, PQconninfoFree>;

// No default of the role's may cut a long copy short, or have it see an old moment. The server is
// to notice soon if this machine dies, since the session may hold a snapshot or a reservation.
std::string session_settings(int major) {
  return fmt::format(
      "SET statement_timeout = 0; SET lock_timeout = 0;"
      "SET idle_in_transaction_session_timeout = 0; {}{}"
      "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;"
      "SET tcp_keepalives_count = 3; SET default_transaction_isolation = 'read committed'",
      major >= 14 ? "SET idle_session_timeout = 0;" : "",
      major >= 17 ? "SET transaction_timeout = 0;" : "");
}

std::string field(const PGresult* result, char code) {
  const char* text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

std::string message_of(const PGresult* result) {
  std::string message = field(result, PG_DIAG_MESSAGE_PRIMARY);
  if (message.empty()) return PQresultErrorMessage(result);
  for (const char code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_CONTEXT}) {
    if (!field(result, code).empty()) add_item(message, field(result, code), "\n  ");
  }
  return message;
}

void on_notice(void* listeners, const PGresult* notice) {
  const auto& known = *static_cast<const Connection::Listeners*>(listeners);
  if (const auto found = known.find(field(notice, PG_DIAG_SQLSTATE)); found != known.end()) {
    return found->second(field(notice, PG_DIAG_MESSAGE_DETAIL));
  }
  report(lower_case(field(notice, PG_DIAG_SEVERITY_NONLOCALIZED)), message_of(notice),
         field(notice, PG_DIAG_MESSAGE_HINT));
}

Error pooler_in_the_way() {
  return {Error::kPermanent, "the connection goes through a pooler that does not carry replication",
          "Connect to the server's own host and port, and not through PgBouncer or the like."};
}

Error::Kind kind_of(std::string_view sqlstate) {
  // These are a lost connection, a conflict, a lack of resources, a shutdown, and a busy object.
  for (const std::string_view passing : {"08", "40", "531", "532", "533", "57", "55006", "55P03"}) {
    if (sqlstate.starts_with(passing)) return Error::kTransient;
  }
  return sqlstate.empty() ? Error::kTransient : Error::kPermanent;
}

// libpq gives no code for a refusal, except in the text of a verbose message.
bool is_refused_for_good(PGconn* connection) {
  if (PQconnectionNeedsPassword(connection) != 0) return true;
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  PQreset(connection);
  const std::string_view message = PQerrorMessage(connection);
  return std::ranges::any_of(
      std::array{" 28000: ", " 28P01: ", " 3D000: ", " 42501: "},
      [&](const char* code) { return message.find(code) != std::string_view::npos; });
}

}  // namespace

ServerError error_of(const PGresult* result) {
  const std::string sqlstate = field(result, PG_DIAG_SQLSTATE);
  ServerError error({kind_of(sqlstate), message_of(result), field(result, PG_DIAG_MESSAGE_HINT)},
                    sqlstate);
  error.has_constraint = !field(result, PG_DIAG_CONSTRAINT_NAME).empty();
  return error;
}

// libpq's own complaints quote the text that it could not read, and that may be the password.
void Connection::check_string(const std::string& text) {
  const bool is_uri = text.starts_with("postgresql://") || text.starts_with("postgres://");
  if (!is_uri && text.find('=') == std::string::npos && text.find("://") == std::string::npos)
    return;
  const ConnectionOptions options(PQconninfoParse(text.c_str(), nullptr));
  bool is_readable = options != nullptr;
  for (auto* each = options.get(); is_readable && is_uri && each->keyword != nullptr; ++each) {
    // After a bare "@" or "/" in a URI's password, the rest of it is taken for one of these.
    const std::string_view name = each->keyword;
    if (each->val == nullptr || (name != "host" && name != "port" && name != "dbname")) continue;
    is_readable = std::string_view(each->val).find('@') == std::string_view::npos ||
                  text.find("%40") != std::string::npos;
  }
  if (is_readable) return;
  throw Error(Error::kUsage, "could not read the connection string",
              "Write \"host=HOST dbname=NAME\", with single quotes around a value that has spaces, "
              "or postgresql://USER@HOST/NAME, with special characters percent-encoded.");
}

std::string Result::text(int row, const char* column) const {
  return mends_text_ ? mended(bytes(row, column)) : std::string(bytes(row, column));
}

std::string_view Result::bytes(int row, const char* column) const {
  return PQgetvalue(get(), row, PQfnumber(get(), column));
}

uint64_t Result::number(int row, const char* column) const {
  return parse_number(text(row, column)).value_or(0);
}

Lsn Result::lsn(int row, const char* column) const {
  return parse_lsn(text(row, column)).value_or(0);
}

Connection::Connection(const Keywords& keywords, bool expand_dbname, bool keeps_stored_values)
    : keeps_stored_values_(keeps_stored_values) {
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectdbParams(names.data(), values.data(), expand_dbname ? 1 : 0));
  if (PQstatus(get()) != CONNECTION_OK) {
    throw_if_stopped();
    const std::string message = PQerrorMessage(get());
    if (message.find("unsupported startup parameter: replication") != std::string::npos) {
      throw pooler_in_the_way();
    }
    const PGPing ping = PQpingParams(names.data(), values.data(), expand_dbname ? 1 : 0);
    if (ping == PQPING_NO_ATTEMPT) throw Error(Error::kUsage, message);
    const bool lasts = ping == PQPING_OK && is_refused_for_good(get());
    throw Error(lasts ? Error::kPermanent : Error::kTransient, message);
  }
  PQsetNoticeReceiver(get(), on_notice, listeners_.get());
  query(session_settings(major()));
  needs_utf8_checked_ =
      parameter("server_encoding") == "SQL_ASCII" && parameter("client_encoding") == "UTF8";
  if (needs_utf8_checked_) query("SET client_encoding = SQL_ASCII");
  if (!keeps_stored_values) return;
  needs_utf8_checked_ = false;
  query("SET lc_monetary = 'C'");
}

Connection Connection::open(const Address& address) {
  check_string(address.dbname);
  // As a keyword, it would override the environment and the service file.
  [[maybe_unused]] static const int once = setenv("PGCONNECT_TIMEOUT", "10", 0);
  // What comes before dbname is a default, which a connection string there overrides. The TCP
  // settings have a server that has vanished noticed within a minute or two.
  return {{{"fallback_application_name", "wal2json"},
           {"client_encoding", address.client_encoding},
           {"keepalives_idle", "30"},
           {"keepalives_interval", "10"},
           {"tcp_user_timeout", "60000"},
           {"host", address.host},
           {"port", address.port},
           {"user", address.user},
           {"dbname", address.dbname},
           {"host", address.overrides_dbname ? address.host : ""},
           {"port", address.overrides_dbname ? address.port : ""},
           {"user", address.overrides_dbname ? address.user : ""},
           {"target_session_attrs", address.target_session_attrs},
           {"replication", "false"}},
          true,
          address.keeps_stored_values};
}

Connection::Keywords Connection::keywords() const {
  Keywords found;
  const ConnectionOptions options(PQconninfo(get()));
  for (const auto* each = options.get(); each->keyword != nullptr; ++each) {
    if (each->val != nullptr) found.emplace_back(each->keyword, each->val);
  }
  return found;
}

Connection::Keywords Connection::keywords_for_same_server() const {
  const Keywords chosen{
      {"host", PQhost(get())},
      {"hostaddr", PQhostaddr(get())},
      {"port", PQport(get())},
      {"client_encoding", needs_utf8_checked_ ? "UTF8" : parameter("client_encoding")},
      {"target_session_attrs", "any"}};
  Keywords all = keywords();
  std::erase_if(all, [](const auto& keyword) { return keyword.first == "replication"; });
  for (const auto& keyword : chosen) {
    std::erase_if(all, [&](const auto& other) { return other.first == keyword.first; });
    all.push_back(keyword);
  }
  return all;
}

bool goes_without_saying(const std::string& keyword, const std::string& value) {
  const ConnectionOptions options(PQconndefaults());
  for (const auto* each = options.get(); each != nullptr && each->keyword != nullptr; ++each) {
    if (keyword != each->keyword) continue;
    return each->compiled != nullptr && value == each->compiled &&
           (each->envvar == nullptr || getenv(each->envvar) == nullptr);
  }
  return false;
}

Connection Connection::another(Mode mode) const {
  Keywords all = keywords_for_same_server();
  all.emplace_back("replication", mode == Mode::kReplication ? "database" : "false");
  Connection other(all, false, keeps_stored_values_);
  *other.listeners_ = *listeners_;
  return other;
}

// A pooler that ignores the request for replication hands the command to an ordinary session.
Result Connection::identify_system() try {
  return query("IDENTIFY_SYSTEM");
} catch (const ServerError& error) {
  if (error.sqlstate == "42601") throw pooler_in_the_way();
  throw;
}

bool Connection::has_several_hosts() const {
  return std::ranges::any_of(keywords(), [](const auto& keyword) {
    return keyword.first.starts_with("host") && keyword.second.find(',') != std::string::npos;
  });
}

std::string Connection::parameter(const char* name) const {
  const char* value = PQparameterStatus(get(), name);
  return value != nullptr ? value : "";
}

std::string Connection::literal(std::string_view text) const {
  const Owned<char, PQfreemem> escaped(PQescapeLiteral(get(), text.data(), text.size()));
  if (escaped == nullptr) throw Error(Error::kUsage, PQerrorMessage(get()));
  return escaped.get();
}

Result Connection::query(const std::string& sql, const Watch& watch) {
  if (PQsendQuery(get(), sql.c_str()) == 0) fail();
  const Clock::time_point start = Clock::now();
  try {
    return results([&] {
      if (Clock::now() - start >= grace_) throw_if_stopped();
      if (longest_wait_ > 0ms && Clock::now() - start > longest_wait_) {
        throw no_answer_within(longest_wait_);
      }
      if (watch) watch();
    });
  } catch (...) {
    cancel();
    throw;
  }
}

bool Connection::try_asking(const std::function<void()>& ask) {
  bool is_answered = true;
  limit_waits(10s);
  try {
    ask();
  } catch (...) {
    is_answered = false;
  }
  limit_waits(0s);
  return is_answered;
}

// Reads all results, even after an error, so that the connection is ready for the next query.
Result Connection::results(const Watch& watch) {
  Result last(nullptr);
  std::optional<ServerError> error;
  for (;;) {
    wait_for_result(watch, error);
    Result result(PQgetResult(get()), needs_utf8_checked_);
    if (result.get() == nullptr) break;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH || status == PGRES_COPY_IN) {
      return result;
    }
    if (status == PGRES_FATAL_ERROR && !error) error = error_of(result.get());
    last = std::move(result);
  }
  if (error) throw ServerError(*error);
  return last;
}

// An error that has come says more than the loss of the connection that follows it.
void Connection::wait_for_result(const Watch& watch, const std::optional<ServerError>& error) {
  while (PQisBusy(get()) != 0) {
    wait_for_input(kTick);
    if (PQconsumeInput(get()) == 0) error ? throw ServerError(*error) : fail();
    if (PQisBusy(get()) != 0 && watch) watch();
  }
}

// PQcancel waits for the server's answer with no limit, so it is left behind if that is slow.
void Connection::cancel() const {
  if (PQtransactionStatus(get()) != PQTRANS_ACTIVE) return;
  std::packaged_task send([request = Owned<PGcancel, PQfreeCancel>(PQgetCancel(get()))] {
    std::array<char, 256> error{};
    PQcancel(request.get(), error.data(), error.size());
  });
  const std::future<void> sent = send.get_future();
  std::thread(std::move(send)).detach();
  sent.wait_for(2s);
}

void Connection::receive() {
  if (PQconsumeInput(get()) == 0) fail();
}

Connection::Copy Connection::next_copy_data(CopyData& data) {
  char* memory = nullptr;
  const int size = PQgetCopyData(get(), &memory, 1);
  if (size == 0) return Copy::kNothingYet;
  if (size == -1) return Copy::kEnded;
  if (size < 0) fail();
  data.memory.reset(memory);
  data.bytes = {memory, static_cast<size_t>(size)};
  return Copy::kMessage;
}

void Connection::send_copy_data(std::string_view bytes) {
  if (PQputCopyData(get(), bytes.data(), static_cast<int>(bytes.size())) != 1) fail();
  if (PQflush(get()) != 0) fail();
}

void Connection::send_copy_end() {
  if (PQputCopyEnd(get(), nullptr) != 1 || PQflush(get()) != 0) fail();
}

void Connection::finish_copy(const Watch& watch) {
  results(watch);
}

bool Connection::wait_for_input(Milliseconds timeout) const {
  pollfd request{PQsocket(get()), POLLIN, 0};
  return poll(&request, 1, static_cast<int>(timeout.count())) > 0;
}

void Connection::fail() const {
  throw Error(Error::kTransient, PQerrorMessage(get()));
}

}  // namespace wal2json::command
