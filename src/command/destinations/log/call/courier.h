#pragma once

// Takes an outbox to the receiver, in order and in batches, for as long as that takes. Each of its
// lines is a few words on a row for messages, a tab, and the record.

#include "command/destinations/log/call/receiver.h"
#include "command/store/files.h"

namespace wal2json::command {

class Courier {
 public:
  // It keeps notes in the folder, whose name ends with a slash.
  Courier(const CallSettings& settings, std::string folder, CallCounters& counters);

  // Goes on where an earlier process has left off. It throws if the receiver refuses a batch.
  void deliver(const std::string& outbox, uint64_t length);

  // Why the latest call has failed, if it has.
  static std::string failure_in(const std::string& folder);

 private:
  struct Load {
    std::vector<std::string_view> records;
    std::string_view first_row;
    size_t size = 0;  // in the outbox
  };

  Load load_from(std::string_view lines) const;
  bool hand_over(const Load& load);
  Error refusal(const Load& load, const Answer& answer) const;
  void note_failure(const std::string& cause);
  void note_success();

  const CallSettings settings_;
  const std::string folder_;
  CallCounters& counters_;
  const std::unique_ptr<Receiver> receiver_;
  uint64_t most_bytes_ = settings_.batch_bytes;
  bool may_have_failed_ = true;
};

}  // namespace wal2json::command
