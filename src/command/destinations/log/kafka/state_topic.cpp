#include "command/destinations/log/kafka/state_topic.h"

namespace wal2json::command::kafka {
namespace {

Entries read_to_end(rd_kafka_topic_t* topic) {
  Entries entries;
  for (auto deadline = Clock::now() + kPatience; Clock::now() < deadline;) {
    throw_if_stopped();
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
        rd_kafka_consume(topic, 0, static_cast<int>(kTick.count())));
    if (message == nullptr) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return entries;
    if (message->err != kNoError) {
      throw Error(kind_of(message->err), fmt::format("could not read the state from Kafka: {}",
                                                     rd_kafka_message_errstr(message.get())));
    }
    apply_changes(entries, {{std::string(bytes_at(message->key, message->key_len)),
                             std::string(bytes_at(message->payload, message->len))}});
    deadline = Clock::now() + kPatience;
  }
  throw Error(Error::kTransient, "could not read the state from Kafka: timed out");
}

}  // namespace

StateTopic::StateTopic(const KafkaSettings& settings, Admin& admin)
    : name(settings.prefix + "-wal2json-state"), settings_(settings), admin_(admin) {}

bool StateTopic::exists() {
  const Admin::Presence presence = admin_.presence_of(name);
  if (presence != Admin::Presence::kHidden) return presence == Admin::Presence::kPresent;
  throw Error(Error::kPermanent,
              fmt::format("this user is not authorized to see topic {}", in_quotes(name)),
              "Give it the rights Create, DescribeConfigs, Read and Write on the prefix's topics.");
}

void StateTopic::create_if_missing() {
  admin_.create_missing({{name, 1}}, {{"cleanup.policy", "compact"}, {"segment.ms", "600000"}});
}

// Most entries are written once, so any expiry would take them while the stream is healthy.
TopicSettings StateTopic::checked_settings() {
  TopicSettings topic = admin_.settings_of({name})[name];
  if (topic.cleanup_policy.value_or("compact") == "compact") return topic;
  throw Error(Error::kPermanent,
              fmt::format("topic {} has cleanup.policy={}, under which the state would expire",
                          in_quotes(name), *topic.cleanup_policy),
              fmt::format("Run: {}", command_to_set(settings_, name, "cleanup.policy=compact")));
}

bool StateTopic::grows_within(Milliseconds time) {
  const int64_t first = admin_.end_of(name);
  for (const auto deadline = Clock::now() + time; Clock::now() < deadline; pause_for(kTick)) {
    if (admin_.end_of(name) != first) return true;
  }
  return false;
}

// It reads without a consumer group, so it needs no rights to one and leaves none behind.
Entries read_entries(const KafkaSettings& settings, const std::string& name) {
  const Client consumer(
      RD_KAFKA_CONSUMER,
      configure(settings, {{"fetch.wait.max.ms", "10"}, {"queued.max.messages.kbytes", "4096"}},
                {{"isolation.level", "read_committed"}, {"enable.partition.eof", "true"}}));
  const TopicHandle topic = consumer.topic_handle(name);
  rd_kafka_consume_start(topic.get(), 0, RD_KAFKA_OFFSET_BEGINNING);
  const auto stop = [](rd_kafka_topic_t* started) { rd_kafka_consume_stop(started, 0); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> consuming(topic.get(), stop);
  return read_to_end(topic.get());
}

}  // namespace wal2json::command::kafka
