#pragma once

// A transactional producer, which commits only if the broker has given every record an offset.
// Making one fences every earlier one with the same prefix, and settles its last transaction. Each
// call either succeeds or throws an Error, after which the producer is of no more use.

#include <functional>
#include <map>
#include <vector>

#include "command/destinations/log/kafka/client.h"

namespace wal2json::command::kafka {

class Producer : private Client {
 public:
  struct Partition {
    size_t waiting_records = 0;    // for the broker's answer
    size_t largest_batch = 0;      // that librdkafka could make of those
    int64_t end = 0;               // one past the latest offset
    std::optional<int64_t> first;  // its earliest offset since the last abort
  };

  struct Outlet {
    TopicHandle topic;
    std::vector<Partition> partitions;
    size_t batch_limit = 0;  // the topic's max.message.bytes
  };

  // If it is fenced, `is_replaced` says whether the other producer has committed anything.
  Producer(const KafkaSettings& settings, std::function<bool()> is_replaced);
  ~Producer();

  // The outlet lasts as long as the producer. Nothing may be waiting in it.
  Outlet& open(const std::string& topic, int partitions, size_t batch_limit);

  // To the partition with that number. It starts a transaction if none is open.
  void send(Outlet& outlet, int number, const Event& event);

  // Waits for the offsets of all that was sent.
  void deliver();
  void commit();
  void abort();

  // Whether the transaction must end soon, to be sure of doing so before it times out.
  bool is_overdue() const;

  bool has_failed() const { return has_failed_; }

  // Whether the broker found several records too large together, so a `batch_limit` was too high.
  bool has_overfilled_batch() const { return refused_records_ > 1; }

 private:
  using KafkaError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

  static void on_delivery(rd_kafka_t*, const rd_kafka_message_t* message, void* client);
  void note_delivery(const rd_kafka_message_t& message);
  void note_failure(const rd_kafka_message_t& message);

  void begin();
  bool has_room(const Outlet& outlet, const Partition& partition, size_t size) const;
  void wait_for_answers(int wait_ms);
  void check_deliveries();
  void look_for_cause_of_silence();
  KafkaError cause_of_abort();
  template <typename Call>
  void retry(std::string_view task, Milliseconds patience, Call call);
  [[noreturn]] void fail(std::string_view task, Code code, std::string reason);

  const KafkaSettings& settings_;
  std::function<bool()> is_replaced_;
  Milliseconds transaction_timeout_{};
  size_t batch_size_ = 0;
  size_t queue_size_ = 0;
  bool compresses_ = false;

  std::map<std::string, Outlet> outlets_;
  std::optional<Clock::time_point> transaction_start_;
  Clock::time_point next_look_;  // for why answers are missing
  uint64_t sent_records_ = 0;
  size_t waiting_bytes_ = 0;
  int64_t waiting_partitions_ = 0;
  Clock::duration time_per_partition_{};  // that the latest commit waited for answers

  bool has_failed_ = false;
  Code delivery_error_ = kNoError;
  std::string delivery_reason_;
  const Partition* refused_in_ = nullptr;  // where a batch was too large
  size_t refused_records_ = 0;
  std::optional<Error> too_large_;
};

}  // namespace wal2json::command::kafka
