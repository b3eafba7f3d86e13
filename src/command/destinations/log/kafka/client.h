#pragma once

// What every use of librdkafka needs: its settings, its errors as Errors, and a limit to each wait.

#include <librdkafka/rdkafka.h>

#include <optional>
#include <string>

#include "command/base/owned.h"
#include "command/base/process.h"
#include "command/destinations/log/sinks.h"

namespace wal2json::command::kafka {

using Configuration = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using Code = rd_kafka_resp_err_t;

inline constexpr Code kNoError = RD_KAFKA_RESP_ERR_NO_ERROR;
inline constexpr Milliseconds kPatience = 30s;
inline constexpr int kStepMs = 1000;

// The user's settings override `defaults`, and `fixed` overrides those. Throws if librdkafka does
// not accept them.
Configuration configure(const KafkaSettings& settings, const Entries& defaults = {},
                        const Entries& fixed = {});
std::string setting_in(const Configuration& configuration, const char* name);

Error::Kind kind_of(Code code);

// The command line of Kafka's own tool that gives a topic a setting, written as NAME=VALUE.
std::string command_to_set(const KafkaSettings& settings, std::string_view topic,
                           std::string_view setting);

inline std::string_view bytes_at(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

class Client {
 public:
  Client(rd_kafka_type_t type, Configuration configuration);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  rd_kafka_t* handle() const { return handle_.get(); }
  TopicHandle topic_handle(const std::string& name) const;

 protected:
  // It is false after the deadline, and soon after the user has asked the program to stop.
  bool may_wait_until(Clock::time_point deadline);

  // The latest reason for which a broker and this client did not trust each other.
  const std::string& distrust() const { return distrust_; }

 private:
  static void on_error(rd_kafka_t*, int code, const char* reason, void* client);

  std::optional<Clock::time_point> stop_seen_;
  std::string distrust_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
};

}  // namespace wal2json::command::kafka
