#pragma once

// What a source and its observer do with their slot, whichever plugin that is for.

#include "command/sources/common/slot_reader.h"

namespace wal2json::command {

// What outlasts a session.
struct SourceMemory {
  bool has_created_slot = false;
  bool has_created_publications = false;
  SilenceLimit patience;
  int patience_with_copies = 1;  // as SilenceLimit::factor
};

class SlotSource : public Source {
 public:
  SlotSource(SourceSettings settings, Connection sql);

  const std::string& database() const final { return database_; }
  void check_slot_is_free() final;
  void undo_creation() override;

 protected:
  Connection connect_for_sql() const { return connect_to_slot(settings_.address, settings_.slot); }

  // Those for the next session.
  Connections& spare();
  Connections take_spare();
  void leave_spare(Connections connections) { spare_ = std::move(connections); }

  // Throws unless the destination was filled with these very options.
  static void stop_unless_restarted(const std::optional<PluginOptions>& earlier,
                                    const PluginOptions& today);

  // The rest of Source::check, once the options have passed.
  bool check_slot(const Checkpoint& checkpoint);

  const SourceSettings& settings() const { return settings_; }
  SourceMemory& memory() { return memory_; }

 private:
  const SourceSettings settings_;
  SourceMemory memory_;
  std::optional<Connections> spare_;
  std::string database_;
};

// Adds the server's defaults as they are now.
PluginOptions with_server_defaults(const PluginOptions& options, Connection& sql);

// Makes a temporary copy of a slot for the session to follow, and gives its name.
std::string copy_slot(SlotContext& session, const std::string& slot);

// Whether a process is reading that slot, or is about to.
bool has_reader(Connection& sql, const std::string& slot);

}  // namespace wal2json::command
