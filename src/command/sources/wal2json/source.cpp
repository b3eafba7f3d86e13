#include "command/sources/wal2json/source.h"

#include "command/sources/wal2json/continuity.h"
#include "command/sources/wal2json/observer.h"
#include "command/sources/wal2json/preflight.h"
#include "command/sources/wal2json/selection.h"
#include "command/sources/wal2json/session.h"

namespace wal2json::command {
namespace {

class PluginSource final : public Source {
 public:
  explicit PluginSource(SourceSettings settings) : settings_(std::move(settings)) {
    database_ = spare().sql.query("SELECT pg_catalog.current_database() AS name").text(0, "name");
  }

  const std::string& database() const override { return database_; }

  bool check(const Entries& stored) override {
    Connection& sql = spare().sql;
    unwanted_pins_.listen_to(sql);
    const Checkpoint checkpoint = Checkpoint::read(stored);
    const PluginOptions today = with_server_defaults(settings_.options, sql);
    if (!passes_check(sql, today, checkpoint)) {
      stop_unless_restarted(earlier_options(checkpoint, stored, settings_, today), today);
    }
    Connection& replication =
        spare().replication.emplace(sql.another(Connection::Mode::kReplication));
    const bool is_alone = check_takeover(settings_, sql, replication, checkpoint);
    // Without the extension, only the start of decoding shows whether the options are accepted.
    if (checkpoint.position != 0 && !Extension::find(sql))
      peek_slot(sql, settings_.slot, 1, with_pins(today, checkpoint.pins));
    return is_alone;
  }

  void check_slot_is_free() override {
    Connection sql = connect_for_sql();
    wait_for_free_slot(sql, settings_.slot, true);
  }

  std::unique_ptr<Session> connect(Checkpoint& checkpoint, const Entries& stored) override {
    Connections connections = std::move(spare());
    spare_.reset();
    return open_session(settings_, memory_, std::move(connections), checkpoint, stored);
  }

  std::unique_ptr<Observer> observe(const Checkpoint& checkpoint) override {
    return open_observer(settings_, connect_for_sql(), checkpoint);
  }

  // A slot that nobody reads fills the server's disk.
  void undo_creation() override try {
    if (!std::exchange(memory_.has_created_slot, false)) return;
    Connection sql = connect_for_sql();
    drop_slot(sql, settings_.slot);
    inform(fmt::format("dropped slot {} again", in_quotes(settings_.slot)));
  } catch (const Error& error) {
    warn(
        fmt::format("could not drop the new slot {}: {}", in_quotes(settings_.slot), error.what()));
  }

 private:
  Connection connect_for_sql() const { return connect_to_slot(settings_.address, settings_.slot); }

  Connections& spare() {
    if (!spare_) spare_ = Connections{connect_for_sql()};
    return *spare_;
  }

  // Decoding does not need the extension, so without it the stream goes on unchecked. A table that
  // cannot be copied stops only a start that would make the slot. Otherwise it is set aside.
  bool passes_check(Connection& sql, const PluginOptions& today,
                    const Checkpoint& checkpoint) const {
    refuse_malformed_exclusions(today);
    const std::optional<Extension> extension = find_extension(settings_, sql);
    if (!extension) {
      const Error absence = Extension::absence(sql, "the check of the options");
      warn(absence.what(), absence.remedy);
      return true;
    }
    const PluginOptions options =
        checkpoint.pins.empty() ? today : with_pins(today, checkpoint.pins);
    if (extension->check(sql, options, report) > 0) return false;
    return !settings_.takes_snapshots || find_slot(sql, settings_.slot) ||
           check_right_to_copy(sql, *extension, options, report) == 0;
  }

  // Options that once passed must go on working, although a table that they list may have been
  // dropped since. Otherwise a migration would turn the next restart into an outage.
  static void stop_unless_restarted(const std::optional<PluginOptions>& earlier,
                                    const PluginOptions& today) {
    const auto all = [](std::string_view) { return true; };
    if (!earlier || earlier->text(all) != today.text(all) || earlier->defaults != today.defaults) {
      throw Error(Error::kPermanent, "the check has found errors, so nothing was started");
    }
    warn("going on despite those errors, since the destination was filled with these options");
  }

  const SourceSettings settings_;
  std::string database_;
  SourceMemory memory_;
  PinReports unwanted_pins_;
  std::optional<Connections> spare_;  // for the next session
};

}  // namespace

std::unique_ptr<Source> open_wal2json_source(SourceSettings settings) {
  return std::make_unique<PluginSource>(std::move(settings));
}

}  // namespace wal2json::command
