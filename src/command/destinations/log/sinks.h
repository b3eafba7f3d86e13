#pragma once

// The places that a log can be written to.

#include <memory>
#include <string>
#include <vector>

#include "command/encodings/sink.h"

namespace wal2json::command {

struct DirectorySettings {
  std::string path;  // or an address in S3
  bool compress = false;
  uint64_t file_size = uint64_t{128} << 20;
  Milliseconds file_age = 10s;

  bool operator==(const DirectorySettings&) const = default;
};

struct KafkaSettings {
  std::string brokers;
  std::string prefix;
  std::vector<std::pair<std::string, std::string>> properties;
  bool allows_compaction = false;    // each key's latest event is all that the format needs
  bool needs_one_partition = false;  // for each table, whose events must all have one order

  bool operator==(const KafkaSettings&) const = default;
};

struct CallSettings {
  std::string url;  // or else
  std::string command;
  std::vector<std::string> headers;  // each is "Name: value"
  std::string signing_key;
  uint64_t batch_records = 10'000;
  uint64_t batch_bytes = 1'000'000;  // nginx takes a little more by default
  bool retries = true;

  bool operator==(const CallSettings&) const = default;
};

// One that is only inspected can be peeked at and given requests, beside the process that writes
// it.
enum class Access : uint8_t { kWrite, kInspect };

std::unique_ptr<Sink> open_standard_output(const std::string& state);
std::unique_ptr<Sink> open_calls(const CallSettings& settings, const std::string& state,
                                 CallCounters& counters);
std::unique_ptr<Sink> open_directory(const DirectorySettings& settings, Access access);
std::unique_ptr<Sink> open_objects(const DirectorySettings& settings);
std::unique_ptr<Sink> open_kafka(const KafkaSettings& settings);

}  // namespace wal2json::command
