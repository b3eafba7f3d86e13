#pragma once

// Discards a table's rows without a truncate, in a sink with topics. It reads the topic back,
// beside the stream. A row that comes again is then an update, and each of the others gets a
// delete.
//
// Only the Discard is stored. All else follows from the topic, and is read again after a restart.

#include <list>

#include "command/encodings/debezium/events.h"

namespace wal2json::command::debezium {

class Discards {
 public:
  Discards(Sink& sink, const Context& context, Topics& topics, Events& events, Style style);

  // Why the topic's rows could not be discarded now, if it has any.
  std::optional<Error> refusal(Topic& topic);

  // All rows that have been sent no longer count.
  void start(Topic& topic, bool awaits_copy, std::optional<Lsn> lsn);
  void end_copy(Topic& topic);

  // A truncate has done the job.
  void cancel(Topic& topic);

  // As in Destination.
  bool prepare_copy(Topic& topic, bool has_begun);
  bool has_work() const;
  void work();

  // Before a row is sent. If the topic can be read in a moment, the row can be sent as it should.
  // Otherwise it is sent as it is, and consumers are put right later.
  void hurry(Topic& topic);

  // The topics whose discards have failed. Each is told of once, and again after `repeat_failure`.
  std::vector<Finding> take_failures() { return std::exchange(untold_, {}); }
  void repeat_failure(const Topic& topic);

 private:
  struct Job {
    Topic* topic;
    bool is_wanted = false;  // a copy waits for it
    bool was_hurried = false;
    std::optional<Error> failure;

    std::unique_ptr<TopicReader> reader;  // until it is at the end
    std::unique_ptr<HeldRows> held;
    std::optional<HeldRows::Place> swept;  // the latest that has been dealt with

    bool has_work() const;
  };

  Job& job_of(Topic& topic);
  void read(Job& job, Clock::time_point deadline);
  bool sweep(Job& job, Clock::time_point deadline);
  void sweep_key(Job& job, const HeldRows::Place& at, const Holding& holding, const Place& source);
  void finish(Topic& topic);
  std::optional<Error> refusal_for_retention(const Topic& topic);
  Error with_remedy(const Topic& topic, std::string_view problem) const;

  Sink& sink_;
  const Context& context_;
  Topics& topics_;
  Events& events_;
  const Style style_;

  std::list<Job> jobs_;  // the next to have a turn first
  std::map<const Topic*, std::list<Job>::iterator> jobs_by_topic_;
  std::vector<Finding> untold_;
  size_t open_jobs_ = 0;
  Clock::time_point last_turn_ = Clock::now();
  Clock::time_point hurry_paid_until_;
  std::map<const Topic*, Clock::time_point> checked_at_;  // for retention
};

}  // namespace wal2json::command::debezium
