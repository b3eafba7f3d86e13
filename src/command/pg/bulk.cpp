// The parts of Connection that move many rows at once.

#include "command/pg/connection.h"

namespace wal2json::command {
namespace {

constexpr Oid kTextArray = 1009;

uint64_t rows_of(const Result& result) {
  return parse_number(PQcmdTuples(result.get())).value_or(0);
}

bool send_statement(PGconn* connection, const Statement& statement) {
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const std::string& array : statement.arrays) {
    values.push_back(array.data());
    sizes.push_back(static_cast<int>(array.size()));
  }
  const std::vector<Oid> types(values.size(), kTextArray);
  const std::vector<int> are_binary(values.size(), 1);
  return PQsendQueryParams(connection, statement.sql.c_str(), static_cast<int>(values.size()),
                           types.data(), values.data(), sizes.data(), are_binary.data(), 0) == 1;
}

}  // namespace

// Each message of a binary COPY is a row: the number of fields, the field's length and its bytes.
// The first also has the header, and the last is only a count of -1.
std::string_view field_of(std::string_view message) {
  constexpr size_t kHeaderSize = 19;
  constexpr size_t kRowOverhead = 6;
  if (message.starts_with("PGCOPY\n")) message.remove_prefix(kHeaderSize);
  return message.substr(std::min(message.size(), kRowOverhead));
}

Connection::Watch Connection::watch_for_stop() const {
  return [this, start = Clock::now()] {
    if (!stop_requested() || Clock::now() - start < grace_) return;
    cancel();
    throw Stopped();
  };
}

// libpq reads the answers while it cannot write, so no pipeline is too long.
Outcomes Connection::pipeline(std::span<const Statement* const> statements) {
  if (PQenterPipelineMode(get()) != 1) fail();
  for (const Statement* statement : statements) {
    if (!send_statement(get(), *statement)) fail();
  }
  if (PQpipelineSync(get()) != 1) fail();
  const Watch watch = watch_for_stop();
  Outcomes outcomes;
  for (ExecStatusType status{}; status != PGRES_PIPELINE_SYNC;) {
    wait_for_result(watch, outcomes.error);
    const Result result(PQgetResult(get()));
    if (PQstatus(get()) != CONNECTION_OK) fail();
    if (result.get() == nullptr) continue;
    status = PQresultStatus(result.get());
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
      outcomes.rows.push_back(rows_of(result));
    if (status == PGRES_FATAL_ERROR && !outcomes.error) outcomes.error = error_of(result.get());
  }
  if (PQexitPipelineMode(get()) != 1) fail();
  return outcomes;
}

// The server starts on each message as it comes.
uint64_t Connection::copy_in(const std::string& sql, std::string_view data) {
  constexpr size_t kMessageSize = size_t{64} << 10;
  query(sql);
  for (size_t start = 0; start < data.size(); start += kMessageSize) {
    send_copy_data(data.substr(start, kMessageSize));
  }
  send_copy_end();
  return rows_of(results(watch_for_stop()));
}

void Connection::copy_out(const std::string& sql,
                          const std::function<void(std::string_view)>& take) {
  query(sql);
  CopyData data;
  for (Copy state{}; (state = next_copy_data(data)) != Copy::kEnded;) {
    if (state == Copy::kMessage) {
      take(data.bytes);
      continue;
    }
    throw_if_stopped();
    wait_for_input(kTick);
    receive();
  }
  finish_copy(watch_for_stop());
}

}  // namespace wal2json::command
