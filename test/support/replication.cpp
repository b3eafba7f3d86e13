#include "support/replication.h"

#include <memory>
#include <string_view>
#include <utility>

#include "support/schema_check.h"

namespace wal2json::test {
namespace {

// Packets, from "Streaming Replication Protocol" in the server's manual:
//   'w' start, WAL end, clock, data    'k' WAL end, clock, reply requested
//   'r' written, flushed, applied, clock, reply requested
constexpr size_t kDataOffset = 25;
constexpr size_t kReplyRequestedOffset = 17;

constexpr std::chrono::milliseconds kPingInterval(50);

Lsn first_position(std::string_view packet) {
  Lsn lsn;
  for (const unsigned char byte : packet.substr(1, 8)) lsn.value = lsn.value << 8 | byte;
  return lsn;
}

std::string big_endian(uint64_t number) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string option_list(const Options& options) {
  std::string list;
  for (const auto& [name, value] : options) {
    list += (list.empty() ? " (" : ", ") + quote_identifier(name);
    if (value) list += ' ' + quote_literal(*value);
  }
  return list.empty() ? list : list + ')';
}

}  // namespace

ReplicationClient::ReplicationClient(const std::string& conninfo)
    : connection_(conninfo + " replication=database") {}

void ReplicationClient::start(const std::string& slot, const Options& options, Lsn from) {
  acknowledged_ = {};
  checks_schema_ = is_checked_against_schema(options, connection_);
  connection_.exec("START_REPLICATION SLOT " + quote_identifier(slot) + " LOGICAL " + from.text() +
                   option_list(options));
}

std::optional<Event> ReplicationClient::next(std::chrono::milliseconds limit) {
  const std::optional<std::string> packet = read_packet(Clock::now() + limit);
  if (!packet) return std::nullopt;
  if (packet->starts_with('w')) {
    if (checks_schema_) keep_for_schema_check(std::string_view(*packet).substr(kDataOffset));
    return Message{.lsn = first_position(*packet), .data = packet->substr(kDataOffset)};
  }
  if (!packet->starts_with('k')) throw std::runtime_error("unknown packet: " + *packet);
  const Keepalive keepalive{first_position(*packet), packet->at(kReplyRequestedOffset) != 0};
  if (keepalive.reply_requested) send_status(false);
  return keepalive;
}

Message ReplicationClient::next_message() {
  const auto deadline = Clock::now() + kPatience;
  while (Clock::now() < deadline) {
    std::optional<Event> event = next(kPingInterval);
    if (event && std::holds_alternative<Message>(*event)) return std::get<0>(std::move(*event));
  }
  throw Timeout("a message");
}

Messages ReplicationClient::read_until(Lsn position) {
  Messages messages;
  auto deadline = Clock::now() + kPatience;
  while (Clock::now() < deadline) {
    std::optional<Event> event = next(kPingInterval);
    if (!event) {
      send_status(true);  // the reply says how far the server has come
    } else if (auto* message = std::get_if<Message>(&*event)) {
      messages.push_back(std::move(*message));
      deadline = Clock::now() + kPatience;
    } else if (std::get<Keepalive>(*event).wal_end >= position) {
      return messages;
    }
  }
  throw Timeout("the stream to reach " + position.text());
}

void ReplicationClient::acknowledge(Lsn position) {
  acknowledged_ = position;
  send_status(false);
}

void ReplicationClient::stop() {
  PQputCopyEnd(connection_.raw(), nullptr);
  PQflush(connection_.raw());
  const auto deadline = Clock::now() + kPatience;
  while (true) {
    char* unread = nullptr;
    const int size = PQgetCopyData(connection_.raw(), &unread, 1);
    PQfreemem(unread);
    if (size < 0) break;
    if (size == 0 && !connection_.receive(deadline)) throw Timeout("the stream to end");
  }
  connection_.finish();
}

std::optional<std::string> ReplicationClient::read_packet(Clock::time_point deadline) {
  while (true) {
    char* data = nullptr;
    const int size = PQgetCopyData(connection_.raw(), &data, 1);
    const std::unique_ptr<char, decltype(&PQfreemem)> owner(data, &PQfreemem);
    if (size > 0) return std::string(data, size);
    if (size < 0) {
      if (size == -1) connection_.finish();  // throws the server's error, if it sent one
      throw SqlError({.severity = "FATAL", .message = "the replication stream ended"},
                     "START_REPLICATION");
    }
    if (!connection_.receive(deadline)) return std::nullopt;
  }
}

void ReplicationClient::send_status(bool request_reply) {
  const std::string position = big_endian(acknowledged_.value);
  const std::string packet =
      'r' + position + position + position + big_endian(0) + static_cast<char>(request_reply);
  // A failure shows in the next read.
  PQputCopyData(connection_.raw(), packet.data(), static_cast<int>(packet.size()));
  PQflush(connection_.raw());
}

}  // namespace wal2json::test
