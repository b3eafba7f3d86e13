#include "command/destinations/log/kafka/state_topic.h"

#include "command/destinations/log/kafka/reader.h"

namespace wal2json::command::kafka {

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

Entries read_entries(const KafkaSettings& settings, const std::string& name) {
  const Consumer consumer(settings, Consumer::Sees::kCommitted);
  Fetch fetch(consumer, name, 0, RD_KAFKA_OFFSET_BEGINNING);
  for (Entries entries;; throw_if_stopped()) {
    const Message message = fetch.next(kTick);
    if (message == nullptr) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return entries;
    apply_changes(entries, {{std::string(bytes_at(message->key, message->key_len)),
                             std::string(bytes_at(message->payload, message->len))}});
  }
}

}  // namespace wal2json::command::kafka
