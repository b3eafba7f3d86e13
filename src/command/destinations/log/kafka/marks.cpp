#include "command/destinations/log/kafka/marks.h"

namespace wal2json::command::kafka {
namespace {

std::set<std::string> topics_at_offset_zero(Admin& admin, const std::map<Place, int64_t>& times) {
  std::set<std::string> topics;
  for (const auto& [place, offset] : admin.offsets_at(times)) {
    if (offset == 0) topics.insert(place.first);
  }
  return topics;
}

std::set<std::string> find_younger(Admin& admin, const Marks& marks) {
  std::map<Place, int64_t> times;
  for (const auto& [topic, mark] : marks) times[{topic, mark.partition}] = mark.time + 1;
  return topics_at_offset_zero(admin, times);
}

std::set<std::string> find_empty(Admin& admin, const Marks& marks) {
  std::map<Place, int64_t> ends;
  for (const auto& [topic, mark] : marks) ends[{topic, mark.partition}] = RD_KAFKA_OFFSET_END;
  return topics_at_offset_zero(admin, ends);
}

}  // namespace

// The first record may have its time from a clock that is ahead of this machine's.
Marks make_marks(Admin& admin, const std::vector<Place>& places) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  Marks marks;
  for (const auto& [topic, partition] : places) marks[topic] = {partition, now};
  for (int64_t lead = 100;; lead *= 2) {
    const std::set<std::string> younger = find_younger(admin, marks);
    if (younger.empty()) return marks;
    for (const std::string& topic : younger) marks[topic].time = now + lead;
  }
}

std::set<std::string> find_made_again(Admin& admin, const Marks& marks) {
  std::set<std::string> topics = find_empty(admin, marks);
  topics.merge(find_younger(admin, marks));
  return topics;
}

}  // namespace wal2json::command::kafka
