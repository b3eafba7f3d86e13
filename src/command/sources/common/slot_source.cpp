#include "command/sources/common/slot_source.h"

#include "command/sources/common/continuity.h"
#include "command/sources/common/server_checks.h"

namespace wal2json::command {

SlotSource::SlotSource(SourceSettings settings, Connection sql)
    : settings_(std::move(settings)),
      spare_(Connections{std::move(sql)}),
      database_(spare().sql.query("SELECT pg_catalog.current_database() AS name").text(0, "name")) {
}

void SlotSource::check_slot_is_free() {
  Connection sql = connect_for_sql();
  wait_for_free_slot(sql, settings_.slot, true);
}

// A slot that nobody reads fills the server's disk.
void SlotSource::undo_creation() try {
  if (!std::exchange(memory_.has_created_slot, false)) return;
  Connection sql = connect_for_sql();
  drop_slot(sql, settings_.slot);
  inform(fmt::format("dropped slot {} again", in_quotes(settings_.slot)));
} catch (const Error& error) {
  warn(fmt::format("could not drop the new slot {}: {}", in_quotes(settings_.slot), error.what()));
}

Connections& SlotSource::spare() {
  if (!spare_) spare_ = Connections{connect_for_sql()};
  return *spare_;
}

Connections SlotSource::take_spare() {
  Connections connections = std::move(spare());
  spare_.reset();
  return connections;
}

// Options that once passed must go on working, although a table that they list may have been
// dropped since. Otherwise a migration would turn the next restart into an outage.
void SlotSource::stop_unless_restarted(const std::optional<PluginOptions>& earlier,
                                       const PluginOptions& today) {
  const auto all = [](std::string_view) { return true; };
  if (!earlier || earlier->text(all) != today.text(all) || earlier->defaults != today.defaults) {
    throw Error(Error::kPermanent, "nothing was started, because of the errors above");
  }
  warn("going on despite those errors, since the destination was filled with these options");
}

bool SlotSource::check_slot(const Checkpoint& checkpoint) {
  Connection& sql = spare().sql;
  Connection& replication = spare().replication.emplace(connect_for_replication(sql));
  return check_takeover(settings_, sql, replication, checkpoint);
}

PluginOptions with_server_defaults(const PluginOptions& options, Connection& sql) {
  return options.with_defaults(
      sql.query("SELECT pg_catalog.current_setting('wal2json.options', true) AS text")
          .text(0, "text"));
}

// A temporary slot belongs to the connection that made it.
std::string copy_slot(SlotContext& session, const std::string& slot) {
  Connection& sql = session.sql;
  our_slot(sql, slot);
  Connection replication = sql.another(Connection::Mode::kReplication);
  std::string name = fmt::format("wal2json_verify_{}", replication.process());
  const Result copy = replication.query(
      fmt::format("SELECT lsn FROM pg_catalog.pg_copy_logical_replication_slot({}, {}, true)",
                  sql.literal(slot), sql.literal(name)));
  session.checkpoint.position = std::max(session.checkpoint.position, copy.lsn(0, "lsn"));
  session.spare_replication = std::move(replication);
  return name;
}

bool has_reader(Connection& sql, const std::string& slot) {
  const Slot found = our_slot(sql, slot);
  return found.reader_pid != 0 || found.starter_pid != 0;
}

}  // namespace wal2json::command
