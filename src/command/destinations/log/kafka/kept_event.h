#pragma once

// An Event only points at its texts. This has copies of them, so it can wait for its topic.

#include "command/destinations/log/sinks.h"

namespace wal2json::command::kafka {

class KeptEvent {
 public:
  explicit KeptEvent(const Event& event)
      : value_(event.value),
        key_(event.key),
        partition_(event.partition),
        partition_number_(event.partition_number) {
    for (const auto& [name, value] : event.headers) headers_.emplace_back(name, value);
  }

  // The event is valid only during the call, and lacks its topic.
  void pass_to(auto consume) const {
    std::vector<Header> headers;
    headers.reserve(headers_.size());
    for (const auto& [name, value] : headers_) headers.push_back({name, value});
    consume(Event{.value = value_,
                  .key = key_,
                  .partition = partition_,
                  .headers = headers,
                  .partition_number = partition_number_});
  }

 private:
  std::optional<std::string> value_;
  std::optional<std::string> key_;
  Event::Partition partition_;
  int partition_number_;
  std::vector<std::pair<std::string, std::string>> headers_;
};

}  // namespace wal2json::command::kafka
