#include "command/destinations/log/kafka/producer.h"

#include <algorithm>
#include <array>

#include "command/base/json.h"
#include "command/destinations/log/kafka/too_large.h"

namespace wal2json::command::kafka {
namespace {

constexpr std::string_view kWriting = "write to Kafka";
constexpr uint64_t kRecordsBetweenPolls = 256;
constexpr Milliseconds kBetweenLooks = 2s;

// What librdkafka takes for a record beyond its key and its value.
constexpr size_t kMemoryPerRecord = 300;

// A partition accepts any sequence number from a producer that it does not know. If it refuses one
// batch and takes the next, librdkafka counts both as delivered. So one request is sent at a time,
// and large batches make up for that. They delay nothing, since a commit sends them at once.
Entries producer_defaults(const KafkaSettings& settings) {
  return {{"transactional.id", "wal2json-" + settings.prefix},
          {"max.in.flight.requests.per.connection", "1"},
          {"linger.ms", "50"},
          {"queue.buffering.max.kbytes", "8192"},
          // Each transaction's start is retried until the last one has settled.
          {"retry.backoff.ms", "10"},
          // A new partition refuses records until its leader is ready.
          {"topic.metadata.refresh.fast.interval.ms", "20"}};
}

// librdkafka's limits would refuse a record that its topic accepts. has_room() takes their place.
Configuration configure_producer(const KafkaSettings& settings, auto on_delivery) {
  Configuration configuration = configure(settings, producer_defaults(settings),
                                          {{"message.max.bytes", "1000000000"},
                                           {"queue.buffering.max.kbytes", "2097151"},
                                           {"delivery.report.only.error", "false"}});
  rd_kafka_conf_set_dr_msg_cb(configuration.get(), on_delivery);
  return configuration;
}

bool means_fenced(Code code) {
  return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
         code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

Code produce(rd_kafka_t* client, Producer::Outlet& outlet, int partition, const Event& event) {
  // A null pointer is how librdkafka is told that there is no key or value.
  const std::string_view key = event.key.value_or(std::string_view());
  const std::string_view value = event.value.value_or(std::string_view());
  rd_kafka_headers_t* headers = nullptr;
  if (!event.headers.empty()) headers = rd_kafka_headers_new(event.headers.size());
  for (const auto& [name, text] : event.headers) {
    rd_kafka_header_add(headers, name.data(), std::ssize(name), text.data(), std::ssize(text));
  }
  const Code code = rd_kafka_producev(
      client, RD_KAFKA_V_RKT(outlet.topic.get()), RD_KAFKA_V_PARTITION(partition),
      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key.data(), key.size()),
      RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()), RD_KAFKA_V_HEADERS(headers),
      RD_KAFKA_V_OPAQUE(&outlet.partitions[partition]), RD_KAFKA_V_END);
  if (code != kNoError && headers != nullptr) rd_kafka_headers_destroy(headers);
  return code;
}

}  // namespace

// Makes a call of the transactional interface, which goes on where it left off if it timed out.
template <typename Call>
void Producer::retry(std::string_view task, Milliseconds patience, Call call) {
  const auto deadline = Clock::now() + patience;
  while (const KafkaError error{call(handle(), kStepMs)}) {
    if (rd_kafka_error_is_retriable(error.get()) == 0 || !may_wait_until(deadline)) {
      fail(task, rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get()));
    }
  }
}

Producer::Producer(const KafkaSettings& settings, std::function<bool()> is_replaced)
    : Client(RD_KAFKA_PRODUCER, configure_producer(settings, on_delivery)),
      settings_(settings),
      is_replaced_(std::move(is_replaced)) {
  const Configuration wishes = configure(settings, producer_defaults(settings));
  const auto number = [&](const char* name) { return json::to_number(setting_in(wishes, name)); };
  transaction_timeout_ = Milliseconds(number("transaction.timeout.ms"));
  batch_size_ = number("batch.size");
  queue_size_ = number("queue.buffering.max.kbytes") << 10;
  compresses_ = setting_in(wishes, "compression.codec") != "none";
  retry(fmt::format("start a producer in Kafka at {}", settings.brokers), kPatience,
        rd_kafka_init_transactions);
}

// An open transaction would hold up every consumer until it timed out.
Producer::~Producer() {
  if (transaction_start_) KafkaError(rd_kafka_abort_transaction(handle(), 2 * kStepMs));
  rd_kafka_purge(handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(handle(), 0);
}

Producer::Outlet& Producer::open(const std::string& topic, int partitions, size_t batch_limit) {
  Outlet& outlet = outlets_[topic];
  if (outlet.topic == nullptr) outlet.topic = topic_handle(topic);
  outlet.partitions.resize(partitions);
  outlet.batch_limit = batch_limit;
  return outlet;
}

void Producer::begin() {
  retry(kWriting, kPatience,
        [](rd_kafka_t* client, int) { return rd_kafka_begin_transaction(client); });
  transaction_start_ = Clock::now();
  next_look_ = *transaction_start_ + kBetweenLooks;
}

// librdkafka has one size of batch for all topics. One with a lower limit is never given more at a
// time than fits in a batch. A record that waits alone may have any size: the broker judges it.
bool Producer::has_room(const Outlet& outlet, const Partition& partition, size_t size) const {
  if (waiting_partitions_ > 0 && waiting_bytes_ + size > queue_size_) return false;
  return outlet.batch_limit >= batch_size_ || partition.waiting_records == 0 ||
         partition.largest_batch + size <= outlet.batch_limit;
}

void Producer::send(Outlet& outlet, int number, const Event& event) {
  if (!transaction_start_) begin();
  Partition& partition = outlet.partitions[number];
  const size_t size = size_in_batch(event);
  while (!has_room(outlet, partition, size)) wait_for_answers(1);

  Code code = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
  if (size <= std::max(kLargestRequest, outlet.batch_limit) || compresses_) {
    while ((code = produce(handle(), outlet, number, event)) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      wait_for_answers(1);
    }
  }
  const std::string_view key = event.key.value_or("");
  const std::string_view value = event.value.value_or("");
  if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
    too_large_ = too_large(settings_, rd_kafka_topic_name(outlet.topic.get()), key, value);
  }
  if (code != kNoError) fail(kWriting, code, rd_kafka_err2str(code));

  if (partition.waiting_records++ == 0) {
    ++waiting_partitions_;
    partition.largest_batch = kBatchOverhead;
  }
  partition.largest_batch += size;
  waiting_bytes_ += key.size() + value.size() + kMemoryPerRecord;
  if (++sent_records_ % kRecordsBetweenPolls == 0) check_deliveries();
}

// Unlike a poll, a flush also sends the batches that are not full.
void Producer::wait_for_answers(int wait_ms) {
  rd_kafka_flush(handle(), wait_ms);
  check_deliveries();
  if (waiting_partitions_ == 0) return;
  if (!may_wait_until(*transaction_start_ + transaction_timeout_)) {
    fail(kWriting, RD_KAFKA_RESP_ERR__TIMED_OUT, "timed out");
  }
  if (Clock::now() >= next_look_) look_for_cause_of_silence();
}

// librdkafka can keep the records of a spoiled transaction, or of a deleted topic, until they time
// out. Meanwhile the open transaction would hold up the consumers of the other topics.
void Producer::look_for_cause_of_silence() {
  if (const KafkaError cause = cause_of_abort()) {
    fail(kWriting, rd_kafka_error_code(cause.get()), rd_kafka_error_string(cause.get()));
  }
  const rd_kafka_metadata_t* answer = nullptr;
  rd_kafka_metadata(handle(), 0, nullptr, &answer, kStepMs);
  const Metadata metadata(answer);
  next_look_ = Clock::now() + kBetweenLooks;
  if (metadata == nullptr) return;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    const auto outlet = outlets_.find(topic.topic);
    if (topic.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || outlet == outlets_.end()) continue;
    if (std::ranges::any_of(outlet->second.partitions, &Partition::waiting_records)) {
      fail(kWriting, topic.err, fmt::format("topic {} is missing", in_quotes(topic.topic)));
    }
  }
}

// An attempt to begin a second transaction changes nothing, but tells what has spoiled the first.
Producer::KafkaError Producer::cause_of_abort() {
  KafkaError error(transaction_start_ ? rd_kafka_begin_transaction(handle()) : nullptr);
  if (error != nullptr && rd_kafka_error_txn_requires_abort(error.get()) == 0) error.reset();
  return error;
}

void Producer::check_deliveries() {
  rd_kafka_poll(handle(), 0);
  if (delivery_error_ != kNoError) fail(kWriting, delivery_error_, delivery_reason_);
}

// A few partitions say little about many, but the error is on the safe side.
void Producer::deliver() {
  const auto start = Clock::now();
  const int64_t partitions = waiting_partitions_;
  while (waiting_partitions_ > 0) wait_for_answers(static_cast<int>(kTick.count()));
  check_deliveries();
  if (partitions > 0) time_per_partition_ = (Clock::now() - start) / partitions;
}

void Producer::commit() {
  if (!transaction_start_) return;
  deliver();
  retry("commit to Kafka", transaction_timeout_, rd_kafka_commit_transaction);
  transaction_start_.reset();
}

// What the abort has purged is no failure.
void Producer::abort() {
  if (!transaction_start_) return;
  retry("abort a transaction in Kafka", kPatience, rd_kafka_abort_transaction);
  transaction_start_.reset();
  rd_kafka_poll(handle(), 0);
  delivery_error_ = kNoError;
  refused_in_ = nullptr;
  refused_records_ = 0;
  too_large_.reset();
  for (auto& [topic, outlet] : outlets_) {
    for (Partition& partition : outlet.partitions) partition.first.reset();
  }
}

// Each partition that has records waiting needs a request of its own before the commit.
bool Producer::is_overdue() const {
  if (!transaction_start_) return false;
  const auto expected_end = Clock::now() + waiting_partitions_ * time_per_partition_;
  return expected_end - *transaction_start_ > transaction_timeout_ / 4;
}

void Producer::on_delivery(rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
  static_cast<Producer*>(static_cast<Client*>(client))->note_delivery(*message);
}

// A record that librdkafka only assumes to have arrived has a negative offset. An offset that goes
// back means that the partition has lost what it had.
void Producer::note_delivery(const rd_kafka_message_t& message) {
  auto& partition = *static_cast<Partition*>(message._private);
  waiting_bytes_ -= message.key_len + message.len + kMemoryPerRecord;
  if (--partition.waiting_records == 0) --waiting_partitions_;
  if (message.err == kNoError && message.offset >= partition.end) {
    partition.end = message.offset + 1;
    if (!partition.first) partition.first = message.offset;
  } else {
    note_failure(message);
  }
}

void Producer::note_failure(const rd_kafka_message_t& message) {
  const char* topic = rd_kafka_topic_name(message.rkt);
  const auto* partition = static_cast<const Partition*>(message._private);
  if (message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && refused_in_ == nullptr) {
    refused_in_ = partition;
    too_large_ = too_large(settings_, topic, bytes_at(message.key, message.key_len),
                           bytes_at(message.payload, message.len));
  }
  if (message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && refused_in_ == partition) {
    ++refused_records_;
  }
  if (delivery_error_ != kNoError) return;
  delivery_error_ = message.err != kNoError ? message.err : RD_KAFKA_RESP_ERR__INCONSISTENT;
  const char* what =
      message.offset < 0 ? "the broker gave a record no offset" : "its offsets have started again";
  delivery_reason_ = fmt::format("topic {}: {}", in_quotes(topic),
                                 message.err != kNoError ? rd_kafka_err2str(message.err) : what);
}

// What a call reports is often only the result of an error that has spoiled the transaction.
void Producer::fail(std::string_view task, Code code, std::string reason) {
  has_failed_ = true;
  rd_kafka_poll(handle(), 0);
  if (too_large_ && !has_overfilled_batch()) throw Error(*too_large_);

  std::array<char, 512> fatal_reason{};
  if (const Code fatal = rd_kafka_fatal_error(handle(), fatal_reason.data(), fatal_reason.size())) {
    code = fatal;
    reason = fatal_reason.data();
  } else if (const KafkaError cause = cause_of_abort()) {
    code = rd_kafka_error_code(cause.get());
    reason = rd_kafka_error_string(cause.get());
  }
  // It is also fenced if its transaction has timed out, as in an outage, and by a newcomer that
  // finds out its mistake too late.
  const bool has_expired =
      transaction_start_ && Clock::now() - *transaction_start_ >= transaction_timeout_;
  if (means_fenced(code) && !has_expired && is_replaced_()) {
    throw Error(Error::kPermanent,
                "another wal2json has taken over these topics, and fenced this one");
  }
  throw Error(means_fenced(code) ? Error::kTransient : kind_of(code),
              fmt::format("could not {}: {}", task, reason));
}

}  // namespace wal2json::command::kafka
