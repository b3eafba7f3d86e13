#include "command/sources/pgoutput/source.h"

#include "command/sources/pgoutput/check.h"
#include "command/sources/pgoutput/kept_state.h"
#include "command/sources/pgoutput/observer.h"
#include "command/sources/pgoutput/session.h"

namespace wal2json::command {
namespace pgoutput {
namespace {

class PublishedSource final : public SlotSource {
 public:
  using SlotSource::SlotSource;

  // A table that cannot be copied stops only a start that would make the slot.
  bool check(const Entries& stored) override {
    const Checkpoint checkpoint = Checkpoint::read(stored);
    const bool copies_must_work =
        settings().takes_snapshots && !find_slot(spare().sql, settings().slot);
    if (examine(checkpoint, copies_must_work, report).errors > 0) {
      stop_unless_restarted(checkpoint.stream.options,
                            with_server_defaults(settings().options, spare().sql));
    }
    return check_slot(checkpoint);
  }

  Examination examine(const Checkpoint& checkpoint, Tell tell) override {
    return examine(checkpoint, true, tell);
  }

  std::unique_ptr<Session> connect(Checkpoint& checkpoint, const Entries& /*stored*/) override {
    return open_published_session(settings(), memory(), take_spare(), checkpoint);
  }

  std::unique_ptr<Observer> observe(const Checkpoint& checkpoint) override {
    return open_published_observer(settings(), connect_for_sql(), checkpoint);
  }

  void undo_creation() override try {
    SlotSource::undo_creation();
    if (!std::exchange(memory().has_created_publications, false)) return;
    Connection sql = connect_for_sql();
    if (!find_slot(sql, settings().slot)) drop_own_publications(sql, settings().slot);
  } catch (const Error& error) {
    warn(error.what(), error.remedy);
  }

 private:
  Examination examine(const Checkpoint& stored, bool copies_must_work, Tell tell) {
    Checkpoint checkpoint{.pins = stored.pins};
    SlotContext slot{.settings = settings(),
                     .checkpoint = checkpoint,
                     .sql = take_spare().sql,
                     .parser = Parser(3, false)};
    if (!settings().is_checkpoint_kept) StateOnServer(slot.sql, settings().slot).read(checkpoint);
    Context context(slot);
    for (const Notice& warning : context.setup.options.warnings)
      tell("warning", warning.message, warning.hint);
    context.watch.look();
    int errors = check_list_entries(context, tell);
    errors += check_setup(context, tell);
    if (copies_must_work) errors += report_unreadable(find_unreadable(context), tell);
    const Examination examination{errors, context.selected_tables().size()};
    leave_spare({.sql = std::move(slot.sql), .catalog = std::move(context.watch.sql())});
    return examination;
  }
};

}  // namespace
}  // namespace pgoutput

std::unique_ptr<Source> open_pgoutput_source(SourceSettings settings, Connection sql) {
  return std::make_unique<pgoutput::PublishedSource>(std::move(settings), std::move(sql));
}

bool drop_publications_of(Connection& sql, const std::string& slot) {
  return pgoutput::drop_own_publications(sql, slot);
}

}  // namespace wal2json::command
