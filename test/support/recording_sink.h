#pragma once

// A sink that only remembers its events, for the tests of the command's encodings.

#include <map>

#include "command/encodings/sink.h"

namespace wal2json::command::test {

struct RecordedEvent {
  std::optional<std::string> value;
  std::string topic;
  std::optional<std::string> key;
  Event::Partition partition = Event::Partition::kByKey;
  std::map<std::string, std::string> headers;
};

class RecordingSink final : public Sink {
 public:
  using Sink::Sink;

  void write(const Event& event) override {
    RecordedEvent& recorded = events.emplace_back();
    recorded.value = event.value;
    recorded.topic = event.topic;
    recorded.key = event.key;
    recorded.partition = event.partition;
    for (const auto& [name, value] : event.headers) recorded.headers.emplace(name, value);
  }

  uint64_t file_number() const override { return file; }

  Entries peek() override { return {}; }
  Entries recover() override { return {}; }
  void commit(const Entries&, bool) override {}
  std::string how_to_empty() const override { return "empty the sink"; }
  void request_copies(const std::set<Oid>&) override {}
  std::set<Oid> take_requests() override { return {}; }

  std::vector<RecordedEvent> events;
  uint64_t file = 0;
};

}  // namespace wal2json::command::test
