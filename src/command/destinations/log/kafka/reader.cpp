#include "command/destinations/log/kafka/reader.h"

namespace wal2json::command::kafka {
namespace {

// So few are read at once, or a topic that is written to all the time would have no end.
constexpr int64_t kLastRecords = 2000;
constexpr Milliseconds kTimeForLastRecords = 500ms;

constexpr Milliseconds kWaitForMessage = 2ms;

std::vector<Header> headers_in(rd_kafka_message_t& message) {
  std::vector<Header> found;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != kNoError) return found;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (rd_kafka_header_get_all(headers, found.size(), &name, &value, &size) == kNoError) {
    found.push_back({name, bytes_at(value, size)});
  }
  return found;
}

}  // namespace

Consumer::Consumer(const KafkaSettings& settings, Sees sees)
    : Client(RD_KAFKA_CONSUMER,
             configure(settings,
                       {{"fetch.wait.max.ms", "10"},
                        {"fetch.error.backoff.ms", "10"},
                        {"queued.max.messages.kbytes", "4096"},
                        {"topic.metadata.refresh.fast.interval.ms", "20"}},
                       {{"isolation.level",
                         sees == Sees::kCommitted ? "read_committed" : "read_uncommitted"},
                        {"auto.offset.reset", "error"},
                        {"enable.auto.commit", "false"},
                        {"receive.message.max.bytes", "2147483647"},
                        {"enable.partition.eof", "true"}})) {}

Fetch::Fetch(const Consumer& consumer, const std::string& topic, int partition, int64_t offset)
    : consumer_(consumer), topic_(consumer.topic_handle(topic)), partition_(partition) {
  rd_kafka_poll(consumer.handle(), 0);
  if (rd_kafka_consume_start(topic_.get(), partition, offset) == 0) return;
  throw Error(Error::kTransient, fmt::format("could not read topic {}: {}", in_quotes(topic),
                                             rd_kafka_err2str(rd_kafka_last_error())));
}

Fetch::~Fetch() {
  rd_kafka_consume_stop(topic_.get(), partition_);
}

// Once librdkafka has found its queue full, it sleeps for a second unless it has another request
// for that broker.
void Fetch::wake_fetcher() {
  int64_t ignored = 0;
  rd_kafka_query_watermark_offsets(consumer_.handle(), rd_kafka_topic_name(topic_.get()),
                                   partition_, &ignored, &ignored, kStepMs);
}

Message Fetch::next(Milliseconds timeout) {
  Message message(rd_kafka_consume(topic_.get(), partition_, static_cast<int>(timeout.count())));
  if (message == nullptr && is_flowing_) wake_fetcher();
  is_flowing_ = message != nullptr;
  silence_ = message == nullptr ? silence_ + timeout : 0ms;
  const Code code = message != nullptr     ? message->err
                    : silence_ > kPatience ? RD_KAFKA_RESP_ERR__TIMED_OUT
                                           : kNoError;
  if (code == kNoError || code == RD_KAFKA_RESP_ERR__PARTITION_EOF) return message;
  const bool is_dropped =
      code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
  throw Error(
      is_dropped ? Error::kTable : kind_of(code),
      fmt::format("could not read topic {}: {}", in_quotes(rd_kafka_topic_name(topic_.get())),
                  is_dropped ? "retention has dropped its start" : rd_kafka_err2str(code)));
}

WrittenEvents::WrittenEvents(const Consumers& consumers, std::string topic, Offsets from,
                             std::function<std::vector<Extent>()> measure)
    : consumers_(consumers),
      topic_(std::move(topic)),
      measure_(std::move(measure)),
      next_(std::move(from)) {}

// Nothing is written during a call, so the end is one that was measured in it.
bool WrittenEvents::read(Clock::time_point deadline, const Take& take) {
  for (bool is_measured = false;;) {
    if (!fetch_ && !start_fetch()) {
      if (std::exchange(is_measured, true)) return true;
      extents_ = measure_();
      next_.resize(extents_.size());
      if (records_left() <= kLastRecords) {
        deadline = std::max(deadline, Clock::now() + kTimeForLastRecords);
      }
    } else if (Clock::now() >= deadline) {
      return false;
    } else if (const Message message = fetch_->next(kWaitForMessage)) {
      take_message(*message, take);
    }
  }
}

int64_t WrittenEvents::records_left() const {
  int64_t count = 0;
  for (size_t partition = 0; partition < extents_.size(); ++partition) {
    count += extents_[partition].end - next_[partition];
  }
  return count;
}

bool WrittenEvents::start_fetch() {
  for (partition_ = 0; partition_ < extents_.size(); ++partition_) {
    const auto& [end, first_own] = extents_[partition_];
    const int64_t next = next_[partition_];
    if (next >= end) continue;
    const bool is_own = first_own && next >= *first_own;
    fetch_end_ = is_own ? end : first_own.value_or(end);
    fetch_.emplace(is_own ? consumers_.all : consumers_.committed, topic_,
                   static_cast<int>(partition_), next);
    return true;
  }
  return false;
}

// The end of the committed records can lag behind a commit for a moment, and then comes again.
void WrittenEvents::take_message(rd_kafka_message_t& message, const Take& take) {
  const bool is_record = message.err == kNoError;
  if (is_record && message.offset < fetch_end_) {
    const std::vector<Header> headers = headers_in(message);
    Event event{.partition = Event::Partition::kNumbered,
                .headers = headers,
                .partition_number = message.partition};
    if (message.key != nullptr) event.key = bytes_at(message.key, message.key_len);
    if (message.payload != nullptr) event.value = bytes_at(message.payload, message.len);
    take(event, message.offset);
  }
  if (message.offset + (is_record ? 1 : 0) < fetch_end_) return;
  next_[partition_] = fetch_end_;
  fetch_.reset();
}

}  // namespace wal2json::command::kafka
