#pragma once

// Takes a source to a destination: it copies what is missing and follows the rest. After a
// transient error it starts again from the destination's last commit. That is also what a new
// process does, so a crash is no special case.

#include "command/engine/follower.h"

namespace wal2json::command {

class Engine {
 public:
  enum class Ending : uint8_t { kDone, kReload };

  Engine(Destination& destination, Metrics& metrics)
      : destination_(destination), metrics_(metrics) {}

  // Throws if the source and the destination must not be joined. It writes nothing.
  void check(Source& source);

  // After kReload it is to be called again, perhaps with another source and other settings.
  Ending run(Source& source, const EngineSettings& settings);

 private:
  Follower::Outcome attempt(Source& source, const EngineSettings& settings, bool is_start);
  Follower::Outcome copy_and_follow(const Pipeline& pipeline, Writer& writer);
  bool is_worth_retrying(const Error& error, const EngineSettings& settings) const;
  Error with_remedy(const Gap& gap) const;

  Destination& destination_;
  Metrics& metrics_;
  std::optional<Lsn> until_;
  bool had_checkpoint_ = false;  // before this process
  bool has_checkpoint_ = false;  // the destination had one at the last look
  bool has_started_ = false;     // this process has committed
};

}  // namespace wal2json::command
