#pragma once

// The messages of a slot, and the looks at the server that go with reading any slot.

#include "command/pg/replication.h"
#include "command/sources/common/currency.h"
#include "command/sources/common/history.h"

namespace wal2json::command {

// A server that is working through a huge transaction looks the same as one that has fallen silent.
// So each time that it does so at one position, it is given longer.
struct SilenceLimit {
  Lsn position = 0;
  int factor = 1;
};

class SlotReader : public ChangeStream {
 public:
  using PluginPairs = std::vector<std::pair<std::string, std::string>>;

  // Gives the options for the slot's plugin.
  using Prepare = std::function<PluginPairs(Connection&)>;

  // Starts at the checkpoint's position.
  SlotReader(SlotContext& session, XidWatch& xids, SilenceLimit& patience, const Prepare& prepare);
  ~SlotReader() override;
  SlotReader(const SlotReader&) = delete;
  SlotReader& operator=(const SlotReader&) = delete;

  // All batches with changes are unfinished, since it does not look into them.
  std::vector<Batch> receive(Milliseconds timeout) override;
  void wake() final { replication_.wake_receiver(); }
  void acknowledge(Lsn position) final { replication_.acknowledge(position); }

 private:
  Replication start(const Prepare& prepare);

  SlotContext& session_;
  XidWatch& xids_;
  SilenceLimit& patience_;
  CurrencyWatch currency_{session_};
  Replication replication_;
};

}  // namespace wal2json::command
