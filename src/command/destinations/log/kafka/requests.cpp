#include "command/destinations/log/kafka/requests.h"

#include "command/destinations/log/kafka/state_topic.h"

namespace wal2json::command::kafka {

RequestTopic::RequestTopic(const KafkaSettings& settings, Admin& admin)
    : name(settings.prefix + "-wal2json-requests"), settings_(settings), admin_(admin) {}

void RequestTopic::add(const std::set<Oid>& tables) {
  admin_.create_missing({{name, 1}}, {{"cleanup.policy", "compact"}});
  Code failure = kNoError;
  Configuration configuration =
      configure(settings_, {}, {{"acks", "all"}, {"message.timeout.ms", "30000"}});
  rd_kafka_conf_set(configuration.get(), "transactional.id", nullptr, nullptr, 0);
  rd_kafka_conf_set_dr_msg_cb(configuration.get(),
                              [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
                                if (message->err != kNoError)
                                  *static_cast<Code*>(message->_private) = message->err;
                              });
  const Client producer(RD_KAFKA_PRODUCER, std::move(configuration));
  const TopicHandle topic = producer.topic_handle(name);
  for (const Oid table : tables) {
    std::string key = fmt::to_string(table);
    if (rd_kafka_produce(topic.get(), 0, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, key.data(),
                         key.size(), key.data(), key.size(), &failure) != 0) {
      failure = rd_kafka_last_error();
    }
  }
  rd_kafka_flush(producer.handle(), -1);
  if (failure == kNoError) return;
  throw Error(kind_of(failure), fmt::format("could not write to topic {}: {}", in_quotes(name),
                                            rd_kafka_err2str(failure)));
}

std::set<Oid> RequestTopic::read_if_changed() {
  if (admin_.presence_of(name) != Admin::Presence::kPresent) return {};
  const int64_t end = admin_.end_of(name);
  if (std::exchange(seen_end_, end) == end) return {};
  std::set<Oid> tables;
  for (const auto& [key, value] : read_entries(settings_, name))
    tables.insert(parse_number(key).value_or(0));
  return tables;
}

}  // namespace wal2json::command::kafka
