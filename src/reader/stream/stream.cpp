#include "reader/stream/stream.h"

#include "reader/server/slots.h"
#include "reader/stream/continuity.h"
#include "reader/stream/copies.h"
#include "reader/stream/follower.h"
#include "reader/stream/preflight.h"
#include "reader/stream/selection.h"

namespace wal2json::reader {
namespace {

constexpr Milliseconds kFirstPause = 100ms;
constexpr Milliseconds kLongestPause = 10s;
constexpr int kMostPatience = 1024;

std::unique_ptr<Destination> open_destination(const Settings& settings) {
  if (const auto* directory = std::get_if<DirectorySettings>(&settings.destination)) {
    return open_directory(*directory);
  }
  if (const auto* kafka = std::get_if<KafkaSettings>(&settings.destination)) {
    return open_kafka(*kafka);
  }
  return open_stdout();
}

class Stream {
 public:
  explicit Stream(const Settings& settings)
      : settings_(settings), metrics_(settings), until_(settings.until) {}

  void run() {
    prepare();
    for (Milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
      const Clock::time_point start = Clock::now();
      try {
        return attempt();
      } catch (const Fault& fault) {
        metrics_.streaming = 0;
        if (has_created_slot_ && !has_started_) drop_new_slot();
        if (!is_worth_retrying(fault)) throw;
        if (Clock::now() - start > kLongestPause) pause = kFirstPause;
        warn(fault.what(), fault.hint);
        inform(
            concat("trying again in ", pause.count() / 1000, ".", pause.count() / 100 % 10, " s"));
      }
      pause_for(pause);
      ++metrics_.reconnects;
    }
  }

 private:
  // A fault before the first commit is most likely a mistake in the command. A run with an end does
  // not wait for a disk that has been full since it began, as its scheduler will start another.
  bool is_worth_retrying(const Fault& fault) const {
    if (fault.kind != Fault::kPassing || !has_started_ || !settings_.reconnects) return false;
    const bool has_end = settings_.until_now || settings_.until;
    return !has_end || metrics_.has_stored_records ||
           dynamic_cast<const DiskFull*>(&fault) == nullptr;
  }

  void prepare() {
    PinReports unwanted;
    Connection sql = connect_to_slot(settings_.address, settings_.slot);
    unwanted.listen_to(sql);
    const std::optional<Extension> extension = find_extension(sql);
    destination_ = open_destination(settings_);
    const Entries entries = destination_->peek();
    const State stored = read_state(entries);
    const PluginOptions today = options_of_today(settings_, sql);
    if (!passes_check(sql, extension, today, stored.ledger)) stop_unless_restarted(entries, today);
    check_takeover(settings_, sql, *destination_, stored);
  }

  // Decoding does not need the extension, so without it the stream goes on unchecked.
  bool passes_check(Connection& sql, const std::optional<Extension>& extension,
                    const PluginOptions& today, const Ledger& ledger) const {
    refuse_malformed_exclusions(today);
    if (!extension) {
      const Fault absence = Extension::absence(sql, "the check of the options");
      warn(absence.what(), absence.hint);
      return true;
    }
    const PluginOptions options = ledger.pins.empty() ? today : with_pins(today, ledger);
    if (extension->check(sql, options, report) > 0) return false;
    return !settings_.takes_snapshots ||
           check_right_to_copy(sql, *extension, options, ledger, report) == 0;
  }

  // Options that once passed must go on working, although a table that they list may have been
  // dropped since. Otherwise a migration would turn the next restart into an outage.
  void stop_unless_restarted(const Entries& stored, const PluginOptions& today) const {
    const auto all = [](std::string_view) { return true; };
    const std::optional<PluginOptions> earlier = earlier_options(stored, settings_, today);
    if (!earlier || earlier->text(all) != today.text(all) || earlier->defaults != today.defaults) {
      throw Fault(Fault::kLasting, "the check has found errors, so nothing was started");
    }
    warn("going on despite those errors, since the destination was filled with these options");
  }

  std::optional<Extension> find_extension(Connection& sql) const {
    std::optional<Extension> extension = Extension::find(sql);
    if (!extension && settings_.takes_snapshots) throw Extension::absence(sql, "--snapshot");
    return extension;
  }

  // A slot that nobody reads fills the server's disk.
  void drop_new_slot() const try {
    Connection sql = connect_to_slot(settings_.address, settings_.slot);
    drop_slot(sql, settings_.slot);
    inform(concat("dropped slot ", in_quotes(settings_.slot), " again"));
  } catch (const Fault& fault) {
    warn(concat("could not drop the new slot ", in_quotes(settings_.slot), ": ", fault.what()));
  }

  void attempt() {
    Writer writer(settings_, *destination_, metrics_);
    Connection sql = connect_to_slot(settings_.address, settings_.slot);
    writer.pin_reports().listen_to(sql);
    Connection replication = sql.another(Connection::Mode::kReplication);
    const std::optional<Extension> extension = find_extension(sql);
    start(sql, replication, extension, writer);

    XidWatch xids(sql, writer);
    for (;;) {
      // The rest of a transaction comes first, since a new token would change its records.
      const bool copies_wait = settings_.takes_snapshots && !writer.state().partly_held.empty();
      if (settings_.takes_snapshots && !copies_wait) {
        copy_missing_tables(settings_, sql, *extension, writer, metrics_);
      }
      // This is after the first copies, so that all tables end at the same moment.
      if (settings_.until_now && !until_) {
        const Moment now = flushed_moment(sql);
        until_ = now.position;
        xids.expect(now);
      }
      if (follow(sql, std::move(replication), writer, xids, copies_wait) ==
          Follower::Outcome::kFinished) {
        break;
      }
      replication = sql.another(Connection::Mode::kReplication);
      keep_slot_for_copies(settings_, sql);
    }
    // A large transaction may have been cut short, with earlier ones still out of sight.
    destination_->recover();
  }

  // Brings the state up to date with the server and the options, and commits it.
  void start(Connection& sql, Connection& replication, const std::optional<Extension>& extension,
             Writer& writer) {
    const bool is_new_slot = create_slot_if_needed(settings_, sql, replication, writer.state());
    has_created_slot_ |= is_new_slot;
    join_source(settings_, sql, replication, writer);
    adopt_options(settings_, sql, extension, writer);
    // Some options are refused only when decoding starts, and by then the slot would be in use.
    if (is_new_slot) peek_slot(sql, settings_.slot, writer.state().position, options_of(writer));
    check_lost_topics(settings_, writer);
    // Standard output has kept what the last attempt wrote of a copy.
    if (has_started_ && !destination_->traits.outlives_process) {
      writer.ledger().source.has_stray_rows = true;
    }
    writer.commit();
    has_started_ = true;
  }

  Follower::Outcome follow(Connection& sql, Connection connection, Writer& writer, XidWatch& xids,
                           bool copies_wait) try {
    if (!writer.state().ledger.source.knows_all_tables)
      writer.ledger().source.has_stray_rows = true;
    if (writer.state().position != silent_at_) patience_ = 1;
    Replication replication(
        std::move(connection), sql,
        {settings_.slot, writer.state().position, options_of(writer), patience_});
    check_slot_position(settings_, sql, writer);
    end_reservation(sql);
    inform(concat("streaming slot ", in_quotes(settings_.slot), " from ",
                  lsn_text(writer.state().position)));
    metrics_.streaming = 1;
    const auto outcome = Follower(replication, writer, xids, metrics_, until_, copies_wait).run();
    metrics_.streaming = 0;
    return outcome;
  } catch (const SilentServer&) {
    // A server that is working through a huge transaction looks the same, so it gets ever longer.
    silent_at_ = writer.state().position;
    patience_ = std::min(2 * patience_, kMostPatience);
    throw;
  }

  static PluginOptions options_of(const Writer& writer) {
    const Ledger& ledger = writer.state().ledger;
    PluginOptions options = with_pins(*ledger.source.options, ledger);
    std::string tokens;
    for (const auto& [text, token] : ledger.tokens) add_item(tokens, text);
    if (!tokens.empty()) options.pairs.emplace_back("after-snapshot", tokens);
    return options;
  }

  const Settings& settings_;
  Metrics metrics_;
  std::unique_ptr<Destination> destination_;
  std::optional<Lsn> until_;
  bool has_created_slot_ = false;
  bool has_started_ = false;  // it has committed
  Lsn silent_at_ = 0;
  int patience_ = 1;  // as in Replication::Request
};

}  // namespace

void stream(const Settings& settings) {
  Stream(settings).run();
}

}  // namespace wal2json::reader
