#pragma once

// How large a record is to Kafka, and what a user can do about one that is too large.

#include "command/destinations/log/kafka/client.h"

namespace wal2json::command::kafka {

// A batch's own header, which counts towards a topic's limit.
inline constexpr size_t kBatchOverhead = 61;

// By default, a broker hangs up on a larger request without saying why.
inline constexpr size_t kLargestRequest = size_t{100} << 20;

// The most that an event adds to a batch.
size_t size_in_batch(const Event& event);

Error too_large(const KafkaSettings& settings, std::string_view topic, std::string_view key,
                std::string_view value);

}  // namespace wal2json::command::kafka
