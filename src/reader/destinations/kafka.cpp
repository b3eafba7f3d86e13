// Kafka. The state is a compacted topic with a key for each entry, written in the same transaction
// as the events. It includes each topic's number of partitions, since a key must never move to
// another partition: its later changes could then be read before its earlier ones.

#include <algorithm>

#include "reader/base/json.h"
#include "reader/destinations/kafka_client.h"

namespace wal2json::reader {
namespace {

// A writer learns only at a commit that it was fenced, and until then it holds the slot.
constexpr Milliseconds kLongestSilence = 3s;
constexpr Milliseconds kBetweenPartitionChecks = 30s;
constexpr size_t kLongestTopic = 249;
constexpr std::string_view kTopicEntry = "topic ";

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char& byte : text) result += byte == from ? to : std::string_view(&byte, 1);
  return result;
}

std::string within_limit(const std::string& name) {
  if (name.size() <= kLongestTopic) return name;
  const std::string ending = concat("-", digest(name));
  return name.substr(0, kLongestTopic - ending.size()) + ending;
}

class Kafka final : public Destination {
 public:
  explicit Kafka(const KafkaSettings& settings)
      : Destination({.has_topics = true}),
        settings_(settings),
        state_topic_name_(settings.prefix + "-wal2json-state") {
    check_kafka_settings(settings);
  }

  Entries peek() override { return read_compacted_topic(settings_, state_topic_name_, true); }

  // A producer that still works is kept, because a new one would fence a writer that has replaced
  // this one.
  Entries recover() override {
    last_topic_ = nullptr;
    topics_.clear();
    new_topics_.clear();
    if (state_topic_ != nullptr && !producer_->has_failed()) {
      producer_->abort();
    } else {
      connect();
    }
    return state_;
  }

  void write(const Event& event) override {
    const Topic& topic = topic_of(event.topic);
    if (event.partition != Event::Partition::kEvery) {
      return producer_->send(topic.handle, partition_of(event, topic), event);
    }
    for (int partition = 0; partition < topic.partitions; ++partition) {
      producer_->send(topic.handle, partition, event);
    }
  }

  bool wants_commit() const override { return Clock::now() - last_commit_ >= kLongestSilence; }

  void commit(const Entries& changes, bool) override {
    check_one_topic();
    Entries all = std::exchange(new_topics_, {});
    all.insert(changes.begin(), changes.end());
    for (const auto& [name, value] : all) {
      Event entry{.key = name};
      if (!value.empty()) entry.value = value;
      producer_->send(state_topic_, 0, entry);
    }
    producer_->commit();
    apply_changes(state_, all);
    last_commit_ = Clock::now();
  }

  std::string how_to_empty() const override {
    return concat("choose another prefix or delete the topics ", state_topic_name_, " and ",
                  settings_.prefix, ".*");
  }

 private:
  struct Topic {
    TopicHandle handle;
    int partitions = 0;
    Clock::time_point checked = Clock::now();
  };

  // The state is read only once the earlier writer's last transaction has been settled.
  void connect() {
    state_topic_.reset();
    producer_.reset();
    producer_.emplace(settings_);
    producer_->create_topic(state_topic_name_, 1,
                            {{"cleanup.policy", "compact"}, {"segment.ms", "600000"}});
    TopicHandle topic = producer_->open_topic(state_topic_name_);
    producer_->count_partitions(topic);
    state_ = read_compacted_topic(settings_, state_topic_name_, false);
    state_topic_ = std::move(topic);
  }

  // This is the hash of Kafka's Java client, so other producers' equal keys land alike.
  static int partition_of(const Event& event, const Topic& topic) {
    if (event.partition == Event::Partition::kFirst || !event.key) return 0;
    return rd_kafka_msg_partitioner_murmur2(topic.handle.get(), event.key->data(),
                                            event.key->size(), topic.partitions, nullptr, nullptr);
  }

  const Topic& topic_of(std::string_view ending) {
    if (last_topic_ == nullptr || last_topic_->first != ending) {
      auto found = topics_.find(ending);
      if (found == topics_.end()) found = topics_.emplace(ending, open(name_of(ending))).first;
      last_topic_ = &*found;
    }
    return last_topic_->second;
  }

  // Kafka refuses a name that differs from another only by dots and underscores, as those of the
  // tables a_b.c and a.b_c do. The one that comes second has its underscores written in hex.
  std::string name_of(std::string_view ending) const {
    const std::string usual = within_limit(concat(settings_.prefix, ".", ending));
    const std::string entry = concat(kTopicEntry, usual);
    const auto collides = [&](const auto& other) {
      const auto blur = [](char byte) { return byte == '_' ? '.' : byte; };
      return other.first != entry && std::ranges::equal(other.first, entry, {}, blur, blur);
    };
    const bool is_taken =
        std::ranges::any_of(state_, collides) || std::ranges::any_of(new_topics_, collides);
    return is_taken ? within_limit(concat(settings_.prefix, ".", replaced(ending, '_', "-5f")))
                    : usual;
  }

  Topic open(const std::string& name) {
    const std::string entry = concat(kTopicEntry, name);
    const auto known = state_.find(entry);
    const int partitions =
        known == state_.end() ? -1 : static_cast<int>(json::to_number(known->second));
    producer_->create_topic(name, partitions);
    Topic topic{producer_->open_topic(name), partitions};
    if (known != state_.end()) {
      check_partitions(topic);
    } else {
      topic.partitions = producer_->count_partitions(topic.handle);
      new_topics_[entry] = concat(topic.partitions);
    }
    return topic;
  }

  // Keys stay where they are meanwhile, since they go by the stored number.
  void check_one_topic() {
    const auto due = Clock::now() - kBetweenPartitionChecks;
    for (auto& [ending, topic] : topics_) {
      if (topic.checked <= due) return check_partitions(topic);
    }
  }

  void check_partitions(Topic& topic) {
    const int count = producer_->count_partitions(topic.handle);
    topic.checked = Clock::now();
    if (count == topic.partitions) return;
    throw Fault(Fault::kLasting,
                concat("topic ", in_quotes(rd_kafka_topic_name(topic.handle.get())), " has ", count,
                       " partitions, but its rows were spread over ", topic.partitions),
                concat("A row's changes would fall out of order. To start over, ", how_to_empty(),
                       ", and use --snapshot."));
  }

  KafkaSettings settings_;
  std::string state_topic_name_;
  std::optional<Producer> producer_;  // which outlives the handles of its topics
  TopicHandle state_topic_;
  std::map<std::string, Topic, std::less<>> topics_;  // by what follows the prefix
  const std::pair<const std::string, Topic>* last_topic_ = nullptr;
  Entries state_;
  Entries new_topics_;
  Clock::time_point last_commit_ = Clock::now();
};

}  // namespace

std::unique_ptr<Destination> open_kafka(const KafkaSettings& settings) {
  return std::make_unique<Kafka>(settings);
}

}  // namespace wal2json::reader
