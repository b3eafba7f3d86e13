#include "command/destinations/log/kafka/admin.h"

#include <array>
#include <span>

namespace wal2json::command::kafka {
namespace {

constexpr Milliseconds kBetweenQuestions = 20ms;

template <typename Owner>
auto pointers_of(const std::vector<Owner>& owners) {
  std::vector<typename Owner::pointer> pointers;
  pointers.reserve(owners.size());
  for (const Owner& owner : owners) pointers.push_back(owner.get());
  return pointers;
}

// librdkafka gives an array, and its length through an argument.
auto items_of(auto getter, const auto* object) {
  size_t count = 0;
  const auto* items = getter(object, &count);
  return std::span(items, count);
}

Error creation_error(const rd_kafka_topic_result_t* result) {
  const Code code = rd_kafka_topic_result_error(result);
  const char* reason = rd_kafka_topic_result_error_string(result);
  return {
      kind_of(code),
      fmt::format("could not create topic {}: {}", in_quotes(rd_kafka_topic_result_name(result)),
                  reason != nullptr ? reason : rd_kafka_err2str(code)),
      code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
          ? "Give this user the right Create on the prefix's topics, or create that one "
            "yourself."
          : ""};
}

// An older librdkafka repeats a part of SCRAM's nonce, which Kafka 4 takes for a wrong password.
std::string hint_on_distrust(std::string_view reason) {
  constexpr int kFirstWithSoundScram = 0x020601ff;
  std::string hint =
      "Check security.protocol and the ssl.* and sasl.* settings in -X or --kafka-config.";
  if (reason.find("SCRAM") == std::string_view::npos || rd_kafka_version() >= kFirstWithSoundScram)
    return hint;
  return fmt::format("{} With Kafka 4, SCRAM also needs librdkafka 2.6.1 or later, and this is {}.",
                     hint, rd_kafka_version_str());
}

}  // namespace

// A partition's committed end lags behind a commit, so a topic with new records could seem empty.
Admin::Admin(const KafkaSettings& settings)
    : Client(RD_KAFKA_CONSUMER, configure(settings, {}, {{"isolation.level", "read_uncommitted"}})),
      brokers_(settings.brokers) {}

void Admin::pause_or_fail(std::string_view task, Clock::time_point deadline, Code code) {
  rd_kafka_poll(handle(), static_cast<int>(kBetweenQuestions.count()));
  // Later on it may be a broker that went down in the middle of a handshake.
  if (!has_had_contact_ && !distrust().empty()) {
    throw Error(Error::kPermanent, fmt::format("could not {}: {}", task, distrust()),
                hint_on_distrust(distrust()));
  }
  if (kind_of(code) == Error::kPermanent || !may_wait_until(deadline)) {
    throw Error(kind_of(code), fmt::format("could not {}: {}", task, rd_kafka_err2str(code)));
  }
}

// The first wait is short, so that a wrong password shows soon. A large answer needs a longer one.
Metadata Admin::ask_for_metadata(rd_kafka_topic_t* only_topic) {
  const auto deadline = Clock::now() + kPatience;
  for (int wait_ms = kStepMs;; wait_ms = 5 * kStepMs) {
    const rd_kafka_metadata_t* answer = nullptr;
    const Code code =
        rd_kafka_metadata(handle(), only_topic == nullptr ? 1 : 0, only_topic, &answer, wait_ms);
    if (code == kNoError) {
      has_had_contact_ = true;
      rd_kafka_poll(handle(), 0);  // or else the news of lost connections would pile up
      return Metadata(answer);
    }
    pause_or_fail(fmt::format("reach Kafka at {}", brokers_), deadline, code);
  }
}

PartitionCounts Admin::list_topics() {
  const Metadata metadata = ask_for_metadata(nullptr);
  PartitionCounts counts;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.partition_cnt > 0) counts[topic.topic] = topic.partition_cnt;
  }
  return counts;
}

Admin::Presence Admin::presence_of(const std::string& topic) {
  const Metadata metadata = ask_for_metadata(topic_handle(topic).get());
  switch (metadata->topic_cnt == 1 ? metadata->topics->err : kNoError) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART: return Presence::kMissing;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: return Presence::kHidden;
    default: return Presence::kPresent;
  }
}

// Makes a request of the administrative interface, which answers on a queue.
template <typename Request>
Admin::Answer Admin::ask(std::string_view task, Request request) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(rd_kafka_queue_new(handle()));
  const auto deadline = Clock::now() + kPatience;
  request(answers.get());
  for (;;) {
    Answer answer(rd_kafka_queue_poll(answers.get(), kStepMs));
    const Code code = answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code == kNoError) return answer;
    pause_or_fail(task, deadline, code);
    if (answer) request(answers.get());
  }
}

// A new topic takes a moment to become known.
PartitionCounts Admin::create_missing(const PartitionCounts& topics, const Entries& configuration) {
  const auto deadline = Clock::now() + 2 * kPatience;
  for (bool is_first = true;; is_first = false) {
    PartitionCounts existing = list_topics();
    PartitionCounts missing = topics;
    std::erase_if(missing, [&](const auto& topic) { return existing.contains(topic.first); });
    if (missing.empty()) return existing;
    if (is_first) {
      create(missing, configuration);
    } else {
      pause_or_fail(fmt::format("find topic {}", in_quotes(missing.begin()->first)), deadline,
                    RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    }
  }
}

void Admin::create(const PartitionCounts& topics, const Entries& configuration) {
  std::vector<Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy>> owners;
  std::array<char, 512> error{};
  for (const auto& [name, partitions] : topics) {
    owners.emplace_back(
        rd_kafka_NewTopic_new(name.c_str(), partitions, -1, error.data(), error.size()));
    if (owners.back() == nullptr) throw Error(Error::kPermanent, error.data());
    for (const auto& [setting, value] : configuration) {
      rd_kafka_NewTopic_set_config(owners.back().get(), setting.c_str(), value.c_str());
    }
  }
  const Answer answer = ask("create topics", [&](rd_kafka_queue_t* answers) {
    rd_kafka_CreateTopics(handle(), pointers_of(owners).data(), owners.size(), nullptr, answers);
  });
  for (const auto* result : items_of(rd_kafka_CreateTopics_result_topics, answer.get())) {
    const Code code = rd_kafka_topic_result_error(result);
    if (code != kNoError && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      throw creation_error(result);
    }
  }
}

Admin::Answer Admin::describe(const std::vector<std::string>& topics) {
  std::vector<Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>> owners;
  owners.reserve(topics.size());
  for (const std::string& name : topics) {
    owners.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str()));
  }
  return ask("read the settings of topics", [&](rd_kafka_queue_t* answers) {
    rd_kafka_DescribeConfigs(handle(), pointers_of(owners).data(), owners.size(), nullptr, answers);
  });
}

// The broker that answers may not yet know of a new topic. One that is deleted meanwhile is left
// out.
std::map<std::string, TopicSettings> Admin::settings_of(const std::vector<std::string>& topics) {
  std::map<std::string, TopicSettings> settings;
  const auto deadline = Clock::now() + kPatience;
  for (std::vector<std::string> left = topics; !left.empty();) {
    const Answer answer = describe(std::exchange(left, {}));
    Code failure = kNoError;
    for (const auto* topic : items_of(rd_kafka_DescribeConfigs_result_resources, answer.get())) {
      const std::string name = rd_kafka_ConfigResource_name(topic);
      const Code code = rd_kafka_ConfigResource_error(topic);
      if (code == kNoError || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
        settings[name] = settings_in(topic);
      } else if (presence_of(name) != Presence::kMissing) {
        left.push_back(name);
        failure = code;
      }
    }
    if (left.empty()) break;
    pause_or_fail(fmt::format("read the settings of topic {}", in_quotes(left[0])), deadline,
                  failure);
  }
  return settings;
}

// A user who can write but not read settings must not be locked out of a stream that works.
TopicSettings Admin::settings_in(const rd_kafka_ConfigResource_t* topic) {
  if (rd_kafka_ConfigResource_error(topic) != kNoError &&
      !std::exchange(has_warned_of_rights_, true)) {
    warn(fmt::format("this user may not read the settings of topic {}, so they are not checked",
                     in_quotes(rd_kafka_ConfigResource_name(topic))),
         "Give it the right DescribeConfigs on the prefix's topics.");
  }
  TopicSettings settings;
  for (const auto* entry : items_of(rd_kafka_ConfigResource_configs, topic)) {
    const std::string_view name = rd_kafka_ConfigEntry_name(entry);
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value == nullptr) continue;
    if (name == "cleanup.policy") settings.cleanup_policy = value;
    if (name == "max.message.bytes") settings.largest_batch = parse_number(value);
  }
  return settings;
}

// A new topic's partitions take a moment to get their leaders.
Offsets Admin::offsets_of(const std::string& topic, int partitions, int64_t time) {
  std::map<Place, int64_t> times;
  for (int partition = 0; partition < partitions; ++partition) times[{topic, partition}] = time;
  for (const auto deadline = Clock::now() + kPatience;;) {
    Offsets offsets;
    for (const auto& [place, offset] : offsets_at(times)) offsets.push_back(offset);
    if (offsets.size() == times.size()) return offsets;
    if (presence_of(topic) == Presence::kMissing) {
      throw Error(Error::kTransient, fmt::format("topic {} was deleted", in_quotes(topic)));
    }
    pause_or_fail("read the offsets of a topic", deadline, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  }
}

std::map<Place, int64_t> Admin::offsets_at(const std::map<Place, int64_t>& times) {
  std::map<Place, int64_t> offsets;
  if (times.empty()) return offsets;
  for (const auto deadline = Clock::now() + kPatience;;) {
    const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
        rd_kafka_topic_partition_list_new(static_cast<int>(times.size())));
    for (const auto& [place, time] : times) {
      rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second)->offset =
          time;
    }
    const Code code = rd_kafka_offsets_for_times(handle(), list.get(), 5 * kStepMs);
    if (code == kNoError || code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) {
      for (const auto& answer : std::span(list->elems, list->cnt)) {
        if (answer.err == kNoError) offsets[{answer.topic, answer.partition}] = answer.offset;
      }
      return offsets;
    }
    pause_or_fail("read the offsets of topics", deadline, code);
    list_topics();  // which tells librdkafka of new leaders
  }
}

}  // namespace wal2json::command::kafka
