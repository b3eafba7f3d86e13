// Kafka as a sink. The state is written in the same transaction as the events.

#include "command/destinations/log/kafka/kept_event.h"
#include "command/destinations/log/kafka/producer.h"
#include "command/destinations/log/kafka/reader.h"
#include "command/destinations/log/kafka/requests.h"
#include "command/destinations/log/kafka/state_topic.h"
#include "command/destinations/log/kafka/too_large.h"
#include "command/destinations/log/kafka/topics.h"

namespace wal2json::command::kafka {
namespace {

// A writer commits at least this often. It learns only then that it was fenced, and a newcomer can
// tell by that whether there is one.
constexpr Milliseconds kLongestSilence = 3s;
constexpr Milliseconds kTimeToCommit = 1500ms;

// Surveys of many topics are further apart, so that they take at most this share of the time.
constexpr Milliseconds kBetweenSurveys = 2s;
constexpr int kTimePerSurveyTime = 50;

// Events wait for their topics to be opened together, until a commit or one of these limits.
constexpr size_t kMostUnopenedTopics = 50;
constexpr size_t kMostKeptBytes = size_t{1} << 20;

constexpr size_t kUsualBatchLimit = size_t{1} << 20;

class Kafka final : public Sink {
 public:
  explicit Kafka(KafkaSettings settings)
      : Sink({.has_topics = true}),
        settings_(std::move(settings)),
        admin_(settings_),
        state_topic_(settings_, admin_),
        request_topic_(settings_, admin_) {}

  // A state that has partly expired would be called damaged, so its topic is checked first.
  Entries peek() override {
    if (!state_topic_.exists()) return {};
    state_topic_.checked_settings();
    return state_topic_.read();
  }

  void check_for_other_writer() override {
    if (!state_topic_.exists() || !state_topic_.grows_within(kLongestSilence + kTimeToCommit))
      return;
    throw Error(
        Error::kPermanent,
        fmt::format("another wal2json is writing to the prefix {}", in_quotes(settings_.prefix)),
        "Stop it first, or choose another prefix.");
  }

  // It removes an entry that never exists, so a new prefix stays without a state.
  void show_presence() override {
    if (wants_commit()) commit({{"presence", ""}}, false);
  }

  // A producer that still works is kept, because a new one would fence a writer that has replaced
  // this one.
  Entries recover() override {
    last_route_ = nullptr;
    routes_.clear();
    unopened_.clear();
    kept_bytes_ = 0;
    found_topics_.reset();
    taken_requests_.clear();
    request_topic_.rewind();
    if (state_outlet_ != nullptr && !producer_->has_failed()) {
      producer_->abort();
    } else {
      connect();
    }
    topics_.emplace(settings_, admin_, state_, how_to_empty());
    lost_ = survey();
    return state_;
  }

  std::vector<std::string> lost_topics() const override { return lost_; }

  std::string name_of_topic(std::string_view topic) const override {
    return topics_->name_of(topic);
  }

  // The topic may have only records that were aborted.
  bool has_had_events(std::string_view topic) override {
    if (!found_topics_) found_topics_ = admin_.list_topics();
    const auto found = found_topics_->find(name_of_topic(topic));
    if (found == found_topics_->end()) return false;
    const auto& [name, partitions] = *found;
    const Offsets starts = admin_.offsets_of(name, partitions, RD_KAFKA_OFFSET_BEGINNING);
    bool has_event = std::ranges::any_of(starts, [](int64_t start) { return start > 0; });
    WrittenEvents events(consumers(), name, starts,
                         [&] { return extents_of(found->first, found->second, nullptr); });
    const auto note = [&](const Event&, int64_t) { has_event = true; };
    while (!has_event && !events.read(Clock::now() + 10ms, note)) throw_if_stopped();
    return has_event;
  }

  int partition_of(std::string_view topic, std::string_view key) override {
    return partition_for({.key = key}, open_route(topic));
  }

  bool is_compacted(std::string_view topic) override {
    return open_route(topic).topic->settings.is_compacted();
  }

  bool has_room_for(const Event& event) override {
    return kBatchOverhead + size_in_batch(event) <= open_route(event.topic).outlet->batch_limit;
  }

  Offsets starts_of(std::string_view topic) override {
    const Route& route = open_route(topic);
    return admin_.offsets_of(route.name, route.topic->partitions, RD_KAFKA_OFFSET_BEGINNING);
  }

  Offsets ends_of(std::string_view topic) override {
    const Route& route = open_route(topic);
    producer_->deliver();
    return admin_.offsets_of(route.name, route.topic->partitions, RD_KAFKA_OFFSET_END);
  }

  std::unique_ptr<TopicReader> read_back(std::string_view topic, const Offsets& from) override {
    const Route& route = open_route(topic);
    return std::make_unique<WrittenEvents>(consumers(), route.name, from, [this, &route] {
      producer_->deliver();
      return extents_of(route.name, route.topic->partitions, route.outlet);
    });
  }

  void write(const Event& event) override {
    Route& route = route_of(event.topic);
    if (route.outlet != nullptr) return send(route, event);
    route.kept.emplace_back(event);
    kept_bytes_ += size_in_batch(event);
    if (unopened_.size() >= kMostUnopenedTopics || kept_bytes_ >= kMostKeptBytes) open_routes();
  }

  bool wants_commit() const override {
    return is_overdue() || Clock::now() - last_commit_ >= kLongestSilence;
  }

  bool is_overdue() const override { return producer_->is_overdue(); }

  void commit(const Entries& changes, bool is_last) override {
    open_routes();
    if (topics_->has_topics_to_mark()) producer_->deliver();
    Entries all = topics_->take_changes();
    all.insert(changes.begin(), changes.end());
    for (const auto& [name, value] : all) {
      Event entry{.key = name};
      if (!value.empty()) entry.value = value;
      producer_->send(*state_outlet_, 0, entry);
    }
    forget_taken_requests();
    producer_->commit();
    apply_changes(state_, all);
    lost_.clear();
    last_commit_ = Clock::now();
    if (!stop_requested() && (is_last || last_commit_ >= next_survey_)) check_topics();
  }

  std::string how_to_empty() const override {
    return fmt::format("choose another prefix or delete the topics {} and {}.*", state_topic_.name,
                       settings_.prefix);
  }

  void request_copies(const std::set<Oid>& tables) override { request_topic_.add(tables); }

  std::set<Oid> take_requests() override {
    std::set<Oid> tables = request_topic_.read_if_changed();
    std::erase_if(tables, [&](Oid table) { return !taken_requests_.insert(table).second; });
    return tables;
  }

 private:
  // The way to one topic.
  struct Route {
    std::string name;
    const Topic* topic = nullptr;
    Producer::Outlet* outlet = nullptr;  // once it is open
    std::vector<KeptEvent> kept;         // until then
    bool has_been_used = false;
  };

  // The state is read only once the earlier writer's last transaction has been settled.
  void connect() {
    if (producer_ && producer_->has_overfilled_batch()) guessed_batch_limit_ /= 2;
    state_outlet_ = nullptr;
    consumers_.reset();
    producer_.reset();
    state_topic_.create_if_missing();
    const TopicSettings topic = state_topic_.checked_settings();
    producer_.emplace(settings_, [this] { return state_topic_.read() != state_; });
    Entries state = state_topic_.read();
    if (state.empty() && !state_.empty()) throw state_is_lost();
    state_ = std::move(state);
    state_outlet_ = &producer_->open(state_topic_.name, 1, batch_limit(topic));
  }

  void forget_taken_requests() {
    if (taken_requests_.empty()) return;
    Producer::Outlet& outlet = producer_->open(request_topic_.name, 1, guessed_batch_limit_);
    for (const Oid table : std::exchange(taken_requests_, {})) {
      const std::string key = fmt::to_string(table);
      producer_->send(outlet, 0, {.key = key});
    }
  }

  Error state_is_lost() const {
    return {
        Error::kPermanent,
        fmt::format("topic {} was deleted, and the state with it", in_quotes(state_topic_.name)),
        fmt::format("To start over, {}, and run with --create --snapshot.", how_to_empty())};
  }

  size_t batch_limit(const TopicSettings& topic) const {
    return topic.largest_batch.value_or(guessed_batch_limit_);
  }

  std::vector<std::string> survey() {
    const auto start = Clock::now();
    std::vector<std::string> lost = topics_->survey();
    const auto end = Clock::now();
    next_survey_ =
        end + std::max<Clock::duration>(kBetweenSurveys, kTimePerSurveyTime * (end - start));
    return lost;
  }

  // The next recovery finds the loss again and reports it. It takes a new producer, since this one
  // remembers the deleted partitions.
  void check_topics() {
    state_topic_.checked_settings();
    const std::vector<std::string> lost = survey();
    if (lost.empty()) return;
    state_outlet_ = nullptr;
    throw Error(Error::kTransient, fmt::format("topic {} was deleted", in_quotes(lost.front())));
  }

  Route& route_of(std::string_view ending) {
    if (last_route_ != nullptr && last_route_->first == ending) return last_route_->second;
    auto found = routes_.find(ending);
    if (found == routes_.end()) {
      found = routes_.emplace(ending, Route{topics_->reserve_name(ending)}).first;
      unopened_.push_back(&found->second);
    }
    last_route_ = &*found;
    return found->second;
  }

  const Route& open_route(std::string_view ending) {
    const Route& route = route_of(ending);
    if (route.outlet == nullptr) open_routes();
    return route;
  }

  const WrittenEvents::Consumers& consumers() {
    return consumers_ ? *consumers_ : consumers_.emplace(settings_);
  }

  std::vector<WrittenEvents::Extent> extents_of(const std::string& name, int partitions,
                                                const Producer::Outlet* outlet) {
    std::vector<WrittenEvents::Extent> extents;
    for (const int64_t end : admin_.offsets_of(name, partitions, RD_KAFKA_OFFSET_END)) {
      const size_t partition = extents.size();
      extents.push_back(
          {end, outlet != nullptr ? outlet->partitions[partition].first : std::nullopt});
    }
    return extents;
  }

  void open_routes() {
    std::vector<std::string> names;
    names.reserve(unopened_.size());
    for (const Route* route : unopened_) names.push_back(route->name);
    topics_->open(names);
    for (Route* route : std::exchange(unopened_, {})) {
      route->topic = &topics_->at(route->name);
      route->outlet = &producer_->open(route->name, route->topic->partitions,
                                       batch_limit(route->topic->settings));
      for (const KeptEvent& kept : std::exchange(route->kept, {})) {
        kept.pass_to([&](const Event& event) { send(*route, event); });
      }
    }
    kept_bytes_ = 0;
  }

  void send(Route& route, const Event& event) {
    if (!event.key && route.topic->settings.is_compacted()) throw needs_key(route);
    const bool is_for_every = event.partition == Event::Partition::kEvery;
    const int first = is_for_every ? 0 : partition_for(event, route);
    const int last = is_for_every ? route.topic->partitions - 1 : first;
    for (int partition = first; partition <= last; ++partition) {
      producer_->send(*route.outlet, partition, event);
    }
    if (!std::exchange(route.has_been_used, true)) topics_->note_first_write(route.name, first);
  }

  // This is the hash of Kafka's Java client, so other producers' equal keys land alike.
  static int partition_for(const Event& event, const Route& route) {
    if (event.partition == Event::Partition::kNumbered) return event.partition_number;
    if (event.partition == Event::Partition::kFirst || !event.key) return 0;
    return rd_kafka_msg_partitioner_murmur2(route.outlet->topic.get(), event.key->data(),
                                            event.key->size(), route.topic->partitions, nullptr,
                                            nullptr);
  }

  Error needs_key(const Route& route) const {
    return {Error::kPermanent,
            fmt::format("topic {} is compacted, so it refuses a truncate, and a row with no key",
                        in_quotes(route.name)),
            fmt::format("Run: {}", command_to_set(settings_, route.name, "cleanup.policy=delete"))};
  }

  KafkaSettings settings_;
  Admin admin_;
  StateTopic state_topic_;
  RequestTopic request_topic_;
  std::set<Oid> taken_requests_;  // since the last commit
  std::optional<Producer> producer_;
  Producer::Outlet* state_outlet_ = nullptr;  // unless a new producer is needed
  Entries state_;
  std::optional<Topics> topics_;
  std::vector<std::string> lost_;
  std::optional<PartitionCounts> found_topics_;
  std::optional<WrittenEvents::Consumers> consumers_;
  size_t guessed_batch_limit_ = kUsualBatchLimit;  // for topics whose settings cannot be read

  std::map<std::string, Route, std::less<>> routes_;  // by what follows the prefix
  std::pair<const std::string, Route>* last_route_ = nullptr;
  std::vector<Route*> unopened_;
  size_t kept_bytes_ = 0;

  Clock::time_point last_commit_ = Clock::now();
  Clock::time_point next_survey_;
};

}  // namespace
}  // namespace wal2json::command::kafka

namespace wal2json::command {

std::unique_ptr<Sink> open_kafka(const KafkaSettings& settings) {
  return std::make_unique<kafka::Kafka>(settings);
}

}  // namespace wal2json::command
