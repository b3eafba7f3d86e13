#include "reader/destinations/kafka_client.h"

#include <syslog.h>

#include <array>

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

using Configuration = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Client = Owned<rd_kafka_t, rd_kafka_destroy>;
using Error = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using ErrorText = std::array<char, 512>;

constexpr Milliseconds kPatience = 30s;
constexpr Milliseconds kPatienceWhenStopping = 5s;
constexpr int kStepMs = 1000;

// The consumer and the producer share the user's settings, and each would warn of the other's.
void on_log(const rd_kafka_t*, int level, const char* facility, const char* text) {
  if (level != LOG_DEBUG && (level > LOG_WARNING || std::string_view(facility) == "CONFWARN"))
    return;
  report("Kafka", text);
}

void set(const Configuration& configuration, const std::string& name, const std::string& value) {
  ErrorText error{};
  if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), error.data(),
                        error.size()) != RD_KAFKA_CONF_OK) {
    throw Fault(Fault::kUsage, concat("Kafka settings: ", error.data()));
  }
}

Configuration configure(const KafkaSettings& settings, const Entries& defaults) {
  Configuration configuration(rd_kafka_conf_new());
  set(configuration, "client.id", "wal2json");
  for (const auto& [name, value] : defaults) set(configuration, name, value);
  for (const auto& [name, value] : settings.properties) set(configuration, name, value);
  set(configuration, "bootstrap.servers", settings.brokers);
  rd_kafka_conf_set_log_cb(configuration.get(), on_log);
  return configuration;
}

Client make_client(rd_kafka_type_t type, Configuration configuration) {
  ErrorText error{};
  Client client(rd_kafka_new(type, configuration.get(), error.data(), error.size()));
  if (client == nullptr) throw Fault(Fault::kUsage, concat("Kafka settings: ", error.data()));
  static_cast<void>(configuration.release());  // the client has taken it
  return client;
}

Milliseconds milliseconds_of(const Configuration& configuration, const char* name) {
  std::array<char, 32> value{};
  size_t size = value.size();
  rd_kafka_conf_get(configuration.get(), name, value.data(), &size);
  return Milliseconds(json::to_number(value.data()));
}

Fault::Kind kind_of(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED: return Fault::kLasting;
    default: return Fault::kPassing;
  }
}

bool means_fenced(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
         code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

std::string_view bytes(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

Fault too_large(const rd_kafka_topic_t* topic, std::string_view key, std::string_view value) {
  const std::string_view table = json::find(value, "table");
  return {Fault::kLasting,
          concat("a record of ", size_text(value.size()),
                 table.empty() ? "" : concat(" of table ", json::find(value, "schema"), ".", table),
                 key.empty() ? "" : concat(" with the key ", key.substr(0, 1000)),
                 " is too large for topic ", in_quotes(rd_kafka_topic_name(topic))),
          concat("Raise the topic's max.message.bytes and pass -X message.max.bytes=",
                 std::max<size_t>(2 * value.size(), 1'000'000),
                 ", or leave large values out with -o max-value-size. Nothing is lost.")};
}

rd_kafka_resp_err_t produce(rd_kafka_t* client, rd_kafka_topic_t* topic, int partition,
                            const Event& event) {
  // A null pointer is how librdkafka is told that there is no key or value.
  const std::string_view key = event.key.value_or(std::string_view());
  const std::string_view value = event.value.value_or(std::string_view());
  rd_kafka_headers_t* headers = nullptr;
  if (!event.headers.empty()) headers = rd_kafka_headers_new(event.headers.size());
  for (const auto& [name, text] : event.headers) {
    rd_kafka_header_add(headers, name.data(), std::ssize(name), text.data(), std::ssize(text));
  }
  const rd_kafka_resp_err_t code = rd_kafka_producev(
      client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(partition),
      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key.data(), key.size()),
      RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()), RD_KAFKA_V_HEADERS(headers),
      RD_KAFKA_V_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && headers != nullptr) rd_kafka_headers_destroy(headers);
  return code;
}

// A consumer's question does not create the topic.
bool is_missing(rd_kafka_t* consumer, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* answer = nullptr;
  rd_kafka_metadata(consumer, 0, topic, &answer, 10 * kStepMs);
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  return metadata != nullptr && metadata->topic_cnt == 1 &&
         metadata->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

Entries read_to_end(rd_kafka_topic_t* topic) {
  Entries entries;
  for (auto deadline = Clock::now() + kPatience; Clock::now() < deadline;) {
    throw_if_stopped();
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
        rd_kafka_consume(topic, 0, static_cast<int>(kTick.count())));
    if (message == nullptr) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return entries;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw Fault(kind_of(message->err), concat("could not read the state from Kafka: ",
                                                rd_kafka_message_errstr(message.get())));
    }
    apply_changes(entries, {{std::string(bytes(message->key, message->key_len)),
                             std::string(bytes(message->payload, message->len))}});
    deadline = Clock::now() + kPatience;
  }
  throw Fault(Fault::kPassing, "could not read the state from Kafka: timed out");
}

}  // namespace

void check_kafka_settings(const KafkaSettings& settings) {
  configure(settings, {});
}

// It reads without a consumer group, so it needs no rights to one and leaves none behind.
Entries read_compacted_topic(const KafkaSettings& settings, const std::string& topic,
                             bool may_be_missing) {
  Configuration configuration =
      configure(settings, {{"fetch.wait.max.ms", "10"}, {"queued.max.messages.kbytes", "4096"}});
  set(configuration, "isolation.level", "read_committed");
  set(configuration, "enable.partition.eof", "true");
  const Client consumer = make_client(RD_KAFKA_CONSUMER, std::move(configuration));
  const TopicHandle handle(rd_kafka_topic_new(consumer.get(), topic.c_str(), nullptr));
  if (may_be_missing && is_missing(consumer.get(), handle.get())) return {};
  rd_kafka_consume_start(handle.get(), 0, RD_KAFKA_OFFSET_BEGINNING);
  const auto stop = [](rd_kafka_topic_t* started) { rd_kafka_consume_stop(started, 0); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> consuming(handle.get(), stop);
  return read_to_end(handle.get());
}

// Makes a call of the transactional interface, which goes on where it left off if it timed out.
template <typename Call>
void Producer::retry(std::string_view task, Milliseconds patience, Call call) {
  const auto deadline = Clock::now() + patience;
  while (const Error error{call(client_.get(), kStepMs)}) {
    const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
    if (rd_kafka_error_is_retriable(error.get()) == 0) {
      fail(task, code, rd_kafka_error_string(error.get()));
    }
    keep_waiting(task, deadline);
  }
}

Producer::Producer(const KafkaSettings& settings) {
  Configuration configuration =
      configure(settings, {{"transactional.id", "wal2json-" + settings.prefix},
                           {"queue.buffering.max.kbytes", "32768"},
                           {"delivery.report.only.error", "true"},
                           // Each transaction's start is retried until the last one has settled.
                           {"retry.backoff.ms", "10"}});
  transaction_timeout_ = milliseconds_of(configuration, "transaction.timeout.ms");
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_dr_msg_cb(configuration.get(), on_delivery);
  client_ = make_client(RD_KAFKA_PRODUCER, std::move(configuration));
  retry(concat("reach Kafka at ", settings.brokers), kPatience, rd_kafka_init_transactions);
}

// An open transaction would hold up every consumer until it timed out.
Producer::~Producer() {
  if (transaction_start_) Error(rd_kafka_abort_transaction(client_.get(), 2 * kStepMs));
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(client_.get(), 0);
}

// Whatever the answer, count_partitions() tells whether the topic is there: this user may lack the
// right to create one that already exists.
void Producer::create_topic(const std::string& name, int partitions, const Entries& configuration) {
  ErrorText error{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), partitions, -1, error.data(), error.size()));
  for (const auto& [setting, value] : configuration) {
    rd_kafka_NewTopic_set_config(topic.get(), setting.c_str(), value.c_str());
  }
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(rd_kafka_queue_new(client_.get()));
  rd_kafka_NewTopic_t* list = topic.get();
  rd_kafka_CreateTopics(client_.get(), &list, 1, nullptr, answers.get());
  const auto deadline = Clock::now() + kPatience;
  using Answer = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
  while (Answer(rd_kafka_queue_poll(answers.get(), kStepMs)) == nullptr) {
    keep_waiting(concat("create topic ", in_quotes(name)), deadline);
  }
}

TopicHandle Producer::open_topic(const std::string& name) {
  return TopicHandle(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
}

// A new topic takes a moment to become known.
int Producer::count_partitions(const TopicHandle& topic) {
  const std::string task = concat("find topic ", in_quotes(rd_kafka_topic_name(topic.get())));
  const auto deadline = Clock::now() + kPatience;
  for (;;) {
    const rd_kafka_metadata_t* answer = nullptr;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client_.get(), 0, topic.get(), &answer, 5 * kStepMs);
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && metadata->topic_cnt == 1) {
      code = metadata->topics->err;
      const int count = metadata->topics->partition_cnt;
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR && count > 0) return count;
    }
    if (kind_of(code) == Fault::kLasting || Clock::now() > deadline) {
      fail(task, code, rd_kafka_err2str(code));
    }
    rd_kafka_poll(client_.get(), 20);
    keep_waiting(task, Clock::time_point::max());
  }
}

// A partition accepts any sequence number from a producer that it does not know. If it refused the
// first batch, as a new one may, and took the second, librdkafka would count both as delivered.
void Producer::await_first_message(const TopicHandle& topic, int partition) {
  const auto [entry, is_first] = first_written_.try_emplace({topic.get(), partition}, flushes_);
  if (is_first || entry->second < flushes_) return;
  while (rd_kafka_flush(client_.get(), kStepMs) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    keep_waiting("write to Kafka", *transaction_start_ + transaction_timeout_);
  }
  ++flushes_;
}

void Producer::send(const TopicHandle& topic, int partition, const Event& event) {
  if (!transaction_start_) {
    retry("write to Kafka", kPatience,
          [](rd_kafka_t* client, int) { return rd_kafka_begin_transaction(client); });
    transaction_start_ = Clock::now();
  }
  await_first_message(topic, partition);
  for (;;) {
    const rd_kafka_resp_err_t code = produce(client_.get(), topic.get(), partition, event);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      too_large_ = too_large(topic.get(), event.key.value_or(""), event.value.value_or(""));
    }
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) fail("write to Kafka", code, rd_kafka_err2str(code));
    rd_kafka_poll(client_.get(), 1);
    keep_waiting("write to Kafka", *transaction_start_ + transaction_timeout_);
  }
}

void Producer::commit() {
  if (!transaction_start_) return;
  retry("commit to Kafka", transaction_timeout_, rd_kafka_commit_transaction);
  transaction_start_.reset();
}

void Producer::abort() {
  first_written_.clear();
  if (!transaction_start_) return;
  retry("abort a transaction in Kafka", kPatience, rd_kafka_abort_transaction);
  transaction_start_.reset();
}

void Producer::on_delivery(rd_kafka_t*, const rd_kafka_message_t* message, void* producer) {
  auto& self = *static_cast<Producer*>(producer);
  if (message->err != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) return;
  if (message->len <= self.too_large_size_) return;
  self.too_large_size_ = message->len;
  self.too_large_ = too_large(message->rkt, bytes(message->key, message->key_len),
                              bytes(message->payload, message->len));
}

void Producer::keep_waiting(std::string_view task, Clock::time_point deadline) {
  if (stop_requested() && !stop_seen_) stop_seen_ = Clock::now();
  if (stop_seen_) deadline = std::min(deadline, *stop_seen_ + kPatienceWhenStopping);
  if (Clock::now() > deadline) fail(task, RD_KAFKA_RESP_ERR__TIMED_OUT, "timed out");
}

void Producer::fail(std::string_view task, rd_kafka_resp_err_t code, std::string_view reason) {
  has_failed_ = true;
  rd_kafka_poll(client_.get(), 0);
  if (too_large_) throw Fault(*too_large_);

  ErrorText fatal_reason{};
  const rd_kafka_resp_err_t fatal =
      rd_kafka_fatal_error(client_.get(), fatal_reason.data(), fatal_reason.size());
  if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR) {
    code = fatal;
    reason = fatal_reason.data();
  }
  // The broker also fences a producer whose transaction has timed out, as in an outage.
  const bool has_expired =
      transaction_start_ && Clock::now() - *transaction_start_ >= transaction_timeout_;
  if (means_fenced(code) && !has_expired) {
    throw Fault(Fault::kLasting,
                "another wal2json has taken over these topics, and fenced this one");
  }
  throw Fault(kind_of(code), concat("could not ", task, ": ", reason));
}

}  // namespace wal2json::reader
