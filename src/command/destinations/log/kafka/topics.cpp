#include "command/destinations/log/kafka/topics.h"

#include <algorithm>

#include "command/base/json.h"

namespace wal2json::command::kafka {
namespace {

constexpr size_t kLongestName = 249;
constexpr std::string_view kTopicEntry = "topic ";

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char& byte : text) result += byte == from ? to : std::string_view(&byte, 1);
  return result;
}

std::string within_limit(const std::string& name) {
  if (name.size() <= kLongestName) return name;
  const std::string ending = fmt::format("-{}", digest(name));
  return name.substr(0, kLongestName - ending.size()) + ending;
}

std::string entry_for(const Topic& topic) {
  if (!topic.mark) return fmt::format(R"({{"partitions":{}}})", topic.partitions);
  return fmt::format(R"({{"partitions":{},"marked_partition":{},"marked_at":{}}})",
                     topic.partitions, topic.mark->partition, topic.mark->time);
}

// The first release stored only the number of partitions, along with the topic's first record.
Topic topic_in(std::string_view entry) {
  if (const auto partitions = parse_number(entry)) {
    return {.partitions = static_cast<int>(*partitions), .has_records = true};
  }
  const auto number = [&](const char* name) { return json::to_number(json::find(entry, name)); };
  Topic topic{.partitions = static_cast<int>(number("partitions"))};
  if (json::find(entry, "marked_at").empty()) return topic;
  topic.has_records = true;
  topic.mark = {static_cast<int>(number("marked_partition")),
                static_cast<int64_t>(number("marked_at"))};
  return topic;
}

}  // namespace

Topics::Topics(const KafkaSettings& settings, Admin& admin, const Entries& state,
               std::string how_to_empty)
    : settings_(settings), admin_(admin), how_to_empty_(std::move(how_to_empty)) {
  for (const auto& [name, entry] : state) {
    if (name.starts_with(kTopicEntry)) topics_[name.substr(kTopicEntry.size())] = topic_in(entry);
  }
}

// Kafka refuses a name that differs from another only by dots and underscores, as those of the
// tables a_b.c and a.b_c do. The one that comes second has its underscores written in hex. That is
// also why a deleted topic stays in the state: the second would otherwise change its name.
std::string Topics::name_of(std::string_view ending) const {
  std::string usual = within_limit(fmt::format("{}.{}", settings_.prefix, ending));
  const auto collides = [&](const auto& other) {
    const auto blur = [](char byte) { return byte == '_' ? '.' : byte; };
    return std::ranges::equal(other.first, usual, {}, blur, blur);
  };
  if (topics_.contains(usual) || std::ranges::none_of(topics_, collides)) return usual;
  return within_limit(fmt::format("{}.{}", settings_.prefix, replaced(ending, '_', "-5f")));
}

std::string Topics::reserve_name(std::string_view ending) {
  return topics_.try_emplace(name_of(ending)).first->first;
}

std::vector<std::string> Topics::survey() {
  if (topics_.empty()) return {};
  const std::set<std::string> lost = find_lost(admin_.list_topics());
  std::vector<std::string> intact;
  for (auto& [name, topic] : topics_) {
    if (lost.contains(name)) {
      topic = {.partitions = topic.partitions};
      changed_.insert(name);
    } else if (topic.has_records && topic.found_partitions > 0) {
      if (topic.is_open) check_partitions(name);
      intact.push_back(name);
    }
  }
  read_settings(intact);
  return {lost.begin(), lost.end()};
}

std::set<std::string> Topics::find_lost(const PartitionCounts& existing) {
  std::set<std::string> lost;
  std::vector<std::string> unmarked;
  Marks marks;
  for (auto& [name, topic] : topics_) {
    if (!topic.has_records) continue;
    const auto found = existing.find(name);
    topic.found_partitions = found == existing.end() ? 0 : found->second;
    if (topic.found_partitions == 0) {
      if (admin_.presence_of(name) == Admin::Presence::kMissing) lost.insert(name);
    } else if (topic.found_partitions < topic.partitions) {
      lost.insert(name);  // Kafka cannot take partitions away
    } else if (topic.mark) {
      marks[name] = *topic.mark;
    } else {
      unmarked.push_back(name);
    }
  }
  lost.merge(find_made_again(admin_, marks));
  lost.merge(find_empty_or_mark(unmarked));
  return lost;
}

// A topic with no mark is known only to have had a record in some partition.
std::set<std::string> Topics::find_empty_or_mark(const std::vector<std::string>& names) {
  std::map<Place, int64_t> ends;
  for (const std::string& name : names) {
    for (int partition = 0; partition < at(name).partitions; ++partition) {
      ends[{name, partition}] = RD_KAFKA_OFFSET_END;
    }
  }
  std::set<std::string> empty;
  PartitionCounts empty_partitions;
  for (const auto& [place, end] : admin_.offsets_at(ends)) {
    const std::string& name = place.first;
    if (end > 0) {
      to_mark_.push_back(place);
    } else if (++empty_partitions[name] == at(name).partitions) {
      empty.insert(name);
    }
  }
  return empty;
}

// The broker's default policy may be compaction.
void Topics::open(const std::vector<std::string>& names) {
  PartitionCounts unseen;
  std::vector<std::string> unseen_names;
  for (const std::string& name : names) {
    if (at(name).found_partitions > 0) continue;
    unseen[name] = needs_one_partition(name) ? 1 : at(name).partitions;
    unseen_names.push_back(name);
  }
  if (!unseen.empty()) {
    const PartitionCounts existing = admin_.create_missing(
        unseen, settings_.allows_compaction ? Entries() : Entries{{"cleanup.policy", "delete"}});
    for (const std::string& name : unseen_names) topics_[name].found_partitions = existing.at(name);
    read_settings(unseen_names);
  }
  for (const std::string& name : names) {
    Topic& topic = topics_[name];
    if (!topic.has_records) topic.partitions = topic.found_partitions;
    topic.is_open = true;
    check_partitions(name);
  }
}

void Topics::read_settings(const std::vector<std::string>& names) {
  for (const auto& [name, settings] : admin_.settings_of(names)) {
    topics_.at(name).settings = settings;
    if (settings_.allows_compaction || !settings.is_compacted()) continue;
    throw Error(
        Error::kPermanent,
        fmt::format(
            "topic {} is compacted, which drops descriptions and truncations in this format",
            in_quotes(name)),
        fmt::format("Run: {}", command_to_set(settings_, name, "cleanup.policy=delete")));
  }
}

// Only the topic of a table has a dot after the prefix's own.
bool Topics::needs_one_partition(const std::string& name) const {
  return settings_.needs_one_partition &&
         name.find('.', settings_.prefix.size() + 1) != std::string::npos;
}

void Topics::check_partitions(const std::string& name) const {
  const Topic& topic = at(name);
  if (topic.found_partitions > 1 && needs_one_partition(name)) {
    throw Error(Error::kPermanent,
                fmt::format("topic {} has {} partitions, and a truncate has an order in only one",
                            in_quotes(name), topic.found_partitions),
                "Leave out --truncates, and each row that goes gets a delete of its own.");
  }
  if (topic.found_partitions == topic.partitions) return;
  throw Error(
      Error::kPermanent,
      fmt::format("topic {} has {} partitions, but its rows were spread over {}", in_quotes(name),
                  topic.found_partitions, topic.partitions),
      fmt::format("A row's changes would fall out of order. Delete that topic, and --snapshot "
                  "copies its table again. Or to start over, {}.",
                  how_to_empty_));
}

void Topics::note_first_write(const std::string& name, int partition) {
  if (!at(name).has_records) to_mark_.emplace_back(name, partition);
}

Entries Topics::take_changes() {
  for (const auto& [name, mark] : make_marks(admin_, std::exchange(to_mark_, {}))) {
    topics_[name].has_records = true;
    topics_[name].mark = mark;
    changed_.insert(name);
  }
  Entries changes;
  for (const std::string& name : std::exchange(changed_, {})) {
    changes[fmt::format("{}{}", kTopicEntry, name)] = entry_for(at(name));
  }
  return changes;
}

}  // namespace wal2json::command::kafka
