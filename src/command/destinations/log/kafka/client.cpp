#include "command/destinations/log/kafka/client.h"

#include <syslog.h>

#include <array>

namespace wal2json::command::kafka {
namespace {

constexpr Milliseconds kPatienceWhenStopping = 5s;

// Consumers and the producer share the user's settings, and each would warn of the other's.
void on_log(const rd_kafka_t*, int level, const char* facility, const char* text) {
  if (level != LOG_DEBUG && (level > LOG_WARNING || std::string_view(facility) == "CONFWARN"))
    return;
  report("Kafka", text);
}

void set_all(const Configuration& configuration, const auto& settings) {
  std::array<char, 512> error{};
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), error.data(),
                          error.size()) != RD_KAFKA_CONF_OK) {
      throw Error(Error::kUsage, fmt::format("Kafka settings: {}", error.data()));
    }
  }
}

}  // namespace

// A topic that the broker made by itself would have the wrong settings, and would hide a deletion.
Configuration configure(const KafkaSettings& settings, const Entries& defaults,
                        const Entries& fixed) {
  Configuration configuration(rd_kafka_conf_new());
  set_all(configuration, Entries{{"client.id", "wal2json"}, {"socket.nagle.disable", "true"}});
  set_all(configuration, defaults);
  set_all(configuration, settings.properties);
  set_all(configuration, fixed);
  set_all(configuration,
          Entries{{"bootstrap.servers", settings.brokers}, {"allow.auto.create.topics", "false"}});
  rd_kafka_conf_set_log_cb(configuration.get(), on_log);
  return configuration;
}

std::string setting_in(const Configuration& configuration, const char* name) {
  std::array<char, 64> value{};
  size_t size = value.size();
  rd_kafka_conf_get(configuration.get(), name, value.data(), &size);
  return value.data();
}

Error::Kind kind_of(Code code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED: return Error::kPermanent;
    default: return Error::kTransient;
  }
}

std::string command_to_set(const KafkaSettings& settings, std::string_view topic,
                           std::string_view setting) {
  return fmt::format("kafka-configs.sh --bootstrap-server {} --alter --topic {} --add-config {}",
                     in_quotes(settings.brokers, '\''), topic, setting);
}

Client::Client(rd_kafka_type_t type, Configuration configuration) {
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_error_cb(configuration.get(), on_error);
  std::array<char, 512> error{};
  handle_.reset(rd_kafka_new(type, configuration.get(), error.data(), error.size()));
  if (handle_ == nullptr)
    throw Error(Error::kUsage, fmt::format("Kafka settings: {}", error.data()));
  static_cast<void>(configuration.release());  // the handle has taken it
}

TopicHandle Client::topic_handle(const std::string& name) const {
  TopicHandle topic(rd_kafka_topic_new(handle(), name.c_str(), nullptr));
  if (topic != nullptr) return topic;
  throw Error(Error::kPermanent, fmt::format("could not open topic {}: {}", in_quotes(name),
                                             rd_kafka_err2str(rd_kafka_last_error())));
}

bool Client::may_wait_until(Clock::time_point deadline) {
  if (stop_requested() && !stop_seen_) stop_seen_ = Clock::now();
  if (stop_seen_) deadline = std::min(deadline, *stop_seen_ + kPatienceWhenStopping);
  return Clock::now() <= deadline;
}

// librdkafka has logged the error already.
void Client::on_error(rd_kafka_t*, int code, const char* reason, void* client) {
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL) {
    static_cast<Client*>(client)->distrust_ = reason;
  }
}

}  // namespace wal2json::command::kafka
