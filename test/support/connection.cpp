#include "support/connection.h"

#include <poll.h>

#include <array>
#include <sstream>
#include <utility>

namespace wal2json::test {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr size_t kLongestQuotedStatement = 2000;

std::string describe(const Diagnostic& diagnostic, const std::string& statement) {
  std::ostringstream text;
  text << diagnostic << "\nSTATEMENT: " << statement.substr(0, kLongestQuotedStatement);
  return text.str();
}

Diagnostic client_error(const PGconn* connection) {
  return {.severity = "FATAL", .message = PQerrorMessage(connection)};
}

std::string enclose(std::string_view text, char quote) {
  std::string result(1, quote);
  for (const char c : text) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

Rows rows_of(const PGresult* result) {
  Rows rows(PQntuples(result), Row(PQnfields(result)));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int field = 0; field < PQnfields(result); ++field) {
      if (PQgetisnull(result, row, field) != 0) continue;
      rows[row][field].emplace(PQgetvalue(result, row, field), PQgetlength(result, row, field));
    }
  }
  return rows;
}

void keep_notice(void* notices, const PGresult* notice) {
  static_cast<std::vector<Diagnostic>*>(notices)->push_back(Diagnostic::from(notice));
}

}  // namespace

Diagnostic Diagnostic::from(const PGresult* result) {
  const auto field = [result](int code, const char* fallback = "") -> std::string {
    const char* text = PQresultErrorField(result, code);
    return text != nullptr ? text : fallback;
  };
  return {.severity = field(PG_DIAG_SEVERITY_NONLOCALIZED, "FATAL"),
          .sqlstate = field(PG_DIAG_SQLSTATE),
          .message = field(PG_DIAG_MESSAGE_PRIMARY, PQresultErrorMessage(result)),
          .detail = field(PG_DIAG_MESSAGE_DETAIL),
          .hint = field(PG_DIAG_MESSAGE_HINT),
          .context = field(PG_DIAG_CONTEXT)};
}

std::ostream& operator<<(std::ostream& out, const Diagnostic& diagnostic) {
  out << diagnostic.severity << ' ' << diagnostic.sqlstate << ": " << diagnostic.message;
  if (!diagnostic.detail.empty()) out << "\nDETAIL: " << diagnostic.detail;
  if (!diagnostic.hint.empty()) out << "\nHINT: " << diagnostic.hint;
  if (!diagnostic.context.empty()) out << "\nCONTEXT: " << diagnostic.context;
  return out;
}

SqlError::SqlError(Diagnostic cause, const std::string& statement)
    : std::runtime_error(describe(cause, statement)), diagnostic(std::move(cause)) {}

std::string quote_literal(std::string_view text) {
  return enclose(text, '\'');
}

std::string quote_identifier(std::string_view name) {
  return enclose(name, '"');
}

Connection::Connection(const std::string& conninfo)
    : connection_(PQconnectdb(conninfo.c_str()), &PQfinish) {
  if (PQstatus(raw()) != CONNECTION_OK) throw SqlError(client_error(raw()), "connect " + conninfo);
  PQsetNoticeReceiver(raw(), keep_notice, notices_.get());
}

void Connection::exec(const std::string& sql, const Parameters& parameters) {
  query(sql, parameters);
}

Rows Connection::query(const std::string& sql, const Parameters& parameters) {
  send(sql, parameters);
  return finish();
}

std::vector<std::string> Connection::column(const std::string& sql, const Parameters& parameters) {
  std::vector<std::string> values;
  for (Row& row : query(sql, parameters)) {
    Value& first = row.at(0);
    if (!first) throw std::runtime_error("unexpected NULL from " + sql);
    values.push_back(std::move(*first));
  }
  return values;
}

std::string Connection::value(const std::string& sql, const Parameters& parameters) {
  std::vector<std::string> values = column(sql, parameters);
  if (values.size() != 1) {
    throw std::runtime_error(std::to_string(values.size()) + " rows, not one, from " + sql);
  }
  return std::move(values[0]);
}

Diagnostic Connection::error(const std::string& sql, const Parameters& parameters) {
  return error_of([&] { exec(sql, parameters); });
}

void Connection::send(const std::string& sql, const Parameters& parameters) {
  statement_ = sql;
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const Value& value : parameters) values.push_back(value ? value->c_str() : nullptr);
  const int sent = values.empty()
                       ? PQsendQuery(raw(), sql.c_str())
                       : PQsendQueryParams(raw(), sql.c_str(), static_cast<int>(values.size()),
                                           nullptr, values.data(), nullptr, nullptr, 0);
  if (sent == 0) throw SqlError(client_error(raw()), sql);
}

bool Connection::busy() {
  PQconsumeInput(raw());
  return PQisBusy(raw()) != 0;
}

void Connection::cancel() {
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(raw()),
                                                                   &PQfreeCancel);
  std::array<char, 256> reason{};
  if (PQcancel(request.get(), reason.data(), reason.size()) == 0) {
    throw std::runtime_error(reason.data());
  }
}

Rows Connection::finish() {
  const auto deadline = Clock::now() + patience_;
  Rows rows;
  std::optional<Diagnostic> failure;
  while (true) {
    while (PQisBusy(raw()) != 0) {
      if (!receive(deadline)) throw Timeout(statement_.substr(0, kLongestQuotedStatement));
    }
    const Result result(PQgetResult(raw()), &PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    // A replication stream has no last result while it runs.
    if (!result || status == PGRES_COPY_BOTH) break;
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
      throw std::logic_error("COPY through the client needs raw(): " + statement_);
    }
    if (status == PGRES_FATAL_ERROR && !failure) failure = Diagnostic::from(result.get());
    rows = rows_of(result.get());
  }
  if (failure) throw SqlError(*failure, statement_);
  return rows;
}

std::vector<Diagnostic> Connection::take_notices() {
  return std::exchange(*notices_, {});
}

bool Connection::receive(Clock::time_point deadline) {
  if (PQstatus(raw()) != CONNECTION_OK) throw SqlError(client_error(raw()), statement_);
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd socket{.fd = PQsocket(raw()), .events = POLLIN};
  if (poll(&socket, 1, static_cast<int>(std::max<int64_t>(left.count(), 0))) == 0) return false;
  PQconsumeInput(raw());  // a failure shows in the next result
  return true;
}

}  // namespace wal2json::test
