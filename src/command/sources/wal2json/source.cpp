#include "command/sources/wal2json/source.h"

#include "command/sources/wal2json/observer.h"
#include "command/sources/wal2json/preflight.h"
#include "command/sources/wal2json/selection.h"
#include "command/sources/wal2json/session.h"

namespace wal2json::command {
namespace {

class PluginSource final : public SlotSource {
 public:
  using SlotSource::SlotSource;

  bool check(const Entries& stored) override {
    Connection& sql = spare().sql;
    unwanted_pins_.listen_to(sql);
    const Checkpoint checkpoint = Checkpoint::read(stored);
    const PluginOptions today = with_server_defaults(settings().options, sql);
    if (!passes_check(sql, today, checkpoint)) {
      stop_unless_restarted(earlier_options(checkpoint, stored, settings(), today), today);
    }
    const bool is_alone = check_slot(checkpoint);
    // Without the extension, only the start of decoding shows whether the options are accepted.
    if (checkpoint.position != 0 && !Extension::find(sql))
      peek_slot(sql, settings().slot, 1, with_pins(today, checkpoint.pins));
    return is_alone;
  }

  // An entry is no mistake if it still withholds something under an earlier name.
  Examination examine(const Checkpoint& checkpoint, Tell tell) override {
    Connection& sql = spare().sql;
    unwanted_pins_.listen_to(sql);
    const std::optional<Extension> extension = Extension::find(sql);
    if (!extension) throw Extension::absence(sql, "\"wal2json check\"");
    PluginOptions options = with_server_defaults(settings().options, sql);
    refuse_malformed_exclusions(options);
    if (!checkpoint.pins.empty()) options = with_pins(options, checkpoint.pins);
    if (const int errors = extension->check(sql, options, tell)) return {errors};
    return {report_unreadable(find_unreadable_tables(sql, *extension, options), tell),
            extension->tables(sql, options).size()};
  }

  std::unique_ptr<Session> connect(Checkpoint& checkpoint, const Entries& stored) override {
    return open_session(settings(), memory(), take_spare(), checkpoint, stored);
  }

  std::unique_ptr<Observer> observe(const Checkpoint& checkpoint) override {
    return open_observer(settings(), connect_for_sql(), checkpoint);
  }

 private:
  // Decoding does not need the extension, so without it the stream goes on unchecked. A table that
  // cannot be copied stops only a start that would make the slot. Otherwise it is set aside.
  bool passes_check(Connection& sql, const PluginOptions& today,
                    const Checkpoint& checkpoint) const {
    refuse_malformed_exclusions(today);
    const std::optional<Extension> extension = find_extension(settings(), sql);
    if (!extension) {
      const Error absence = Extension::absence(sql, "the check of the options");
      warn(absence.what(), absence.remedy);
      return true;
    }
    const PluginOptions options =
        checkpoint.pins.empty() ? today : with_pins(today, checkpoint.pins);
    if (extension->check(sql, options, report) > 0) return false;
    return !settings().takes_snapshots || find_slot(sql, settings().slot) ||
           report_unreadable(find_unreadable_tables(sql, *extension, options), report) == 0;
  }

  PinReports unwanted_pins_;
};

}  // namespace

std::unique_ptr<Source> open_wal2json_source(SourceSettings settings, Connection sql) {
  return std::make_unique<PluginSource>(std::move(settings), std::move(sql));
}

}  // namespace wal2json::command
