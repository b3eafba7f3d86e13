#include "command/pg/replication.h"

#include <endian.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cstring>

namespace wal2json::command {
namespace {

constexpr size_t kDataHeaderSize = 25;
constexpr size_t kKeepaliveSize = 18;
constexpr size_t kMessageOverhead = 128;
constexpr std::chrono::sys_days kServerEpoch = std::chrono::year(2000) / 1 / 1;

// Waking a reader costs the server more than a message does. So once the socket is empty, it
// lets some more gather, unless so much has come that the socket may fill meanwhile.
constexpr size_t kPlenty = size_t{128} << 10;
constexpr auto kTimeToGather = 200us;

// The thread leaves the socket to a receiver that has read it within this time.
constexpr Milliseconds kTimeToReturn = 1ms;

// libpq takes at least so much from the socket at a time, if it is there.
constexpr size_t kFullRead = size_t{8} << 10;

// How long a shutdown waits for a destination that makes no progress.
constexpr Milliseconds kPatienceAtShutdown = 5s;

uint64_t read_uint64(const char* bytes) {
  uint64_t number = 0;
  std::memcpy(&number, bytes, sizeof number);
  return be64toh(number);
}

void append_uint64(std::string& bytes, uint64_t number) {
  number = htobe64(number);
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string start_command(const Replication::Request& request) {
  std::string list;
  for (const auto& [name, value] : request.options) {
    add_item(list, fmt::format("{} {}", in_quotes(name), in_quotes(value, '\'')));
  }
  return fmt::format("START_REPLICATION SLOT {} LOGICAL {} ({})", in_quotes(request.slot),
                     lsn_text(request.start), list);
}

}  // namespace

Timeouts read_timeouts(Connection& connection) {
  const Result setting = connection.query(
      "SELECT (1000 * extract(epoch FROM current_setting('wal_sender_timeout')::interval))::int8 "
      "AS ms");
  const Milliseconds limit(setting.number(0, "ms"));
  if (limit == 0ms) return {5s, 60s};
  return {std::clamp<Milliseconds>(limit / 4, 10ms, 5s), std::clamp<Milliseconds>(limit, 5s, 60s)};
}

Replication::Replication(Connection connection, const Connection& sql, const Request& request)
    : connection_(std::move(connection)),
      sql_socket_(dup(sql.socket())),
      alarm_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      received_(request.start) {
  const Timeouts timeouts = read_timeouts(connection_);
  status_interval_ = timeouts.between_statuses;
  longest_silence_ = timeouts.longest_silence * request.patience;
  connection_.query(start_command(request));
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

Replication::~Replication() {
  thread_.request_stop();
  wake();
  channel_.take(0ms);
}

void Replication::acknowledge(Lsn position) {
  if (position <= acknowledged_) return;
  acknowledged_ = position;
  wake();
}

void Replication::wake() const {
  eventfd_write(alarm_.get(), 1);
}

std::vector<Batch> Replication::receive(Milliseconds timeout) {
  std::vector<Batch> batches;
  if (is_flowing_) batches = read_for_receiver(timeout > 0ms);
  if (batches.empty()) batches = channel_.take(timeout);
  is_flowing_ = !batches.empty();
  return batches;
}

// A receiver that keeps up is faster alone, and the thread would take a core from a server that is
// on the same machine. Gives nothing where the thread must take over.
std::vector<Batch> Replication::read_for_receiver(bool may_wait) {
  if (!channel_.is_empty()) return {};
  if (may_wait) std::this_thread::sleep_until(gathered_at_);
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || failure_ || !channel_.is_empty()) return {};
  try {
    read_messages();
  } catch (...) {
    failure_ = std::current_exception();
  }
  const Clock::time_point now = Clock::now();
  gathered_at_ = std::exchange(waiting_bytes_, 0) < kPlenty ? now + kTimeToGather : now;
  if (!waiting_.empty() && !failure_) {
    last_heard_ = now;
    left_to_receiver_until_ = now + kTimeToReturn;
  } else if (std::exchange(left_to_receiver_until_, {}) > now || failure_) {
    wake();
  }
  return std::exchange(waiting_, {});
}

void Replication::serve(const std::stop_token& stop) {
  const Milliseconds step = std::min(status_interval_, kTick);
  std::unique_lock lock(mutex_);
  try {
    while (!stop.stop_requested()) {
      if (failure_) std::rethrow_exception(failure_);
      send_status_if_due();
      if (Clock::now() < left_to_receiver_until_) {
        wait(lock, kTimeToReturn, false);
        continue;
      }
      if (waiting_.empty()) read_messages();
      check_for_silence();
      check_for_shutdown();
      if (waiting_.empty()) {
        wait(lock, step, true);
      } else if (channel_.put(waiting_, waiting_bytes_, step)) {
        if (std::exchange(waiting_bytes_, 0) < kPlenty) wait(lock, kTimeToGather, false);
      }
    }
    if (!failure_) say_goodbye();
  } catch (...) {
    connection_.close();
    failure_ = std::current_exception();
    waiting_.push_back({.kind = Batch::Kind::kFailure, .failure = failure_});
    while (!stop.stop_requested() && !channel_.put(waiting_, 0, step)) continue;
  }
}

// The alarm ends it too. The receiver may use the connection meanwhile.
void Replication::wait(std::unique_lock<std::mutex>& lock, std::chrono::nanoseconds longest,
                       bool ends_at_input) {
  std::array requests{pollfd{alarm_.get(), POLLIN, 0},
                      pollfd{ends_at_input ? connection_.socket() : -1, POLLIN, 0}};
  const timespec timeout{longest / 1s, (longest % 1s).count()};
  lock.unlock();
  ppoll(requests.data(), requests.size(), &timeout, nullptr);
  eventfd_t count = 0;
  if (requests[0].revents != 0) eventfd_read(alarm_.get(), &count);
  lock.lock();
  if (requests[1].revents != 0) last_heard_ = Clock::now();
}

void Replication::read_messages() {
  take_messages();
  do {
    connection_.receive();
  } while (take_messages() >= kFullRead && waiting_bytes_ < kPlenty);
  if (std::ranges::any_of(waiting_, &Batch::has_changes)) last_progress_ = Clock::now();
}

// Those that libpq has whole. Gives their size.
size_t Replication::take_messages() {
  const size_t earlier = waiting_bytes_;
  CopyData data;
  Connection::Copy state{};
  while ((state = connection_.next_copy_data(data)) == Connection::Copy::kMessage) {
    add_message(std::exchange(data, {}));
  }
  if (state != Connection::Copy::kEnded) return waiting_bytes_ - earlier;
  connection_.finish_copy();
  throw Error(Error::kTransient, "the server has ended the stream");
}

void Replication::add_message(CopyData data) {
  const std::string_view bytes = data.bytes;
  waiting_bytes_ += bytes.size() + kMessageOverhead;
  if (bytes.starts_with('w') && bytes.size() >= kDataHeaderSize) {
    waiting_.push_back({Batch::Kind::kUnfinished,
                        read_uint64(&bytes[1]),
                        read_uint64(&bytes[17]),
                        bytes.substr(kDataHeaderSize),
                        {data.memory.release(), PQfreemem}});
  } else if (bytes.starts_with('k') && bytes.size() >= kKeepaliveSize) {
    const bool is_urgent = bytes[kKeepaliveSize - 1] != 0;
    server_wants_answer_ |= is_urgent;
    waiting_.push_back({is_urgent ? Batch::Kind::kUrgent : Batch::Kind::kHeartbeat,
                        read_uint64(&bytes[1]), read_uint64(&bytes[9])});
  } else {
    throw Error(Error::kPermanent, "the server has sent a message that is not of its protocol");
  }
  received_ = std::max(received_, waiting_.back().position);
}

// Each regular status asks for an answer. Time counts only while this thread is listening.
void Replication::check_for_silence() {
  if (!waiting_.empty()) last_heard_ = Clock::now();
  if (Clock::now() - last_heard_ < longest_silence_) return;
  has_timed_out_ = true;
  throw no_answer_within(longest_silence_);
}

// A server that shuts down waits until all that it has sent is acknowledged, or the connection is
// closed. Closing it sooner would have a large transaction sent again at each pause of a consumer.
void Replication::check_for_shutdown() const {
  const bool is_behind = !waiting_.empty() || reported_ < received_;
  if (!is_behind || Clock::now() - last_progress_ < kPatienceAtShutdown) return;
  pollfd hang_up{sql_socket_.get(), POLLRDHUP, 0};
  if (poll(&hang_up, 1, 0) <= 0) return;
  throw Error(Error::kTransient,
              "closed the connection, since the destination is stalled and the server seems to be "
              "shutting down");
}

// The regular status asks for a keepalive, by which the position moves on while the server works
// through WAL that has nothing to send.
void Replication::send_status_if_due() {
  if (Clock::now() - last_status_ >= status_interval_) {
    last_status_ = Clock::now();
    send_status(true);
  } else if (server_wants_answer_ || reported_ != acknowledged_) {
    send_status(false);
  }
}

void Replication::send_status(bool wants_answer) {
  const Lsn earlier = std::exchange(reported_, acknowledged_);
  if (reported_ != earlier) last_progress_ = Clock::now();
  server_wants_answer_ = false;
  std::string status = "r";
  for (int stage = 0; stage < 3; ++stage) append_uint64(status, reported_);  // to "applied"
  const auto now = std::chrono::system_clock::now() - kServerEpoch;
  append_uint64(status, std::chrono::duration_cast<std::chrono::microseconds>(now).count());
  status += wants_answer ? '\1' : '\0';
  connection_.send_copy_data(status);
}

// The server reads its input in order, so its own end of the COPY proves that it has the status.
// It lets go of the slot before it completes the command.
void Replication::say_goodbye() {
  const auto deadline = Clock::now() + 3s;
  const auto watch = [&] {
    if (Clock::now() > deadline) throw Stopped();
  };
  send_status(false);
  connection_.send_copy_end();
  CopyData unwanted;
  for (Connection::Copy state{}; state != Connection::Copy::kEnded; watch()) {
    state = connection_.next_copy_data(unwanted);
    if (state != Connection::Copy::kNothingYet) continue;
    connection_.wait_for_input(kTick);
    connection_.receive();
  }
  // Input at this point is the rest of a large transaction, which is not worth waiting for.
  int reads = 0;
  connection_.finish_copy([&] {
    if (++reads > 10) throw Stopped();
  });
}

}  // namespace wal2json::command
