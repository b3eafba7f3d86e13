#include "reader/stream/stream.h"

#include "reader/server/slots.h"
#include "reader/stream/continuity.h"
#include "reader/stream/copies.h"
#include "reader/stream/follower.h"

namespace wal2json::reader {
namespace {

constexpr Milliseconds kFirstPause = 100ms;
constexpr Milliseconds kLongestPause = 10s;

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

  // A fault before the first contact is most likely a mistake in the command, so it is not retried.
  void run() {
    prepare();
    for (Milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
      const Clock::time_point start = Clock::now();
      try {
        return attempt();
      } catch (const Fault& fault) {
        metrics_.streaming = 0;
        if (fault.kind != Fault::kPassing || !has_started_ || !settings_.reconnects) throw;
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
  void prepare() {
    Connection sql = connect_to_source(settings_);
    const bool has_passed = check(sql);
    destination_ = open_destination(settings_);
    const State stored = read_state(destination_->peek());
    if (!has_passed) stop_unless_restarted(sql, stored.ledger.source);
    check_takeover(settings_, sql, *destination_, stored);
  }

  // Decoding does not need the extension, so without it the stream goes on unchecked.
  bool check(Connection& sql) const {
    if (const auto extension = find_extension(sql)) return extension->check(sql, report) == 0;
    const Fault absence = Extension::absence(sql, "the check of the options");
    warn(absence.what(), absence.hint);
    return true;
  }

  // Options that once passed must go on working, although a table that they list may have been
  // dropped since. Otherwise a migration would turn the next restart into an outage.
  void stop_unless_restarted(Connection& sql, const Source& source) const {
    if (source.options != digest_of_options(settings_, sql)) {
      throw Fault(Fault::kLasting, "the check has found errors, so nothing was started");
    }
    warn("going on despite those errors, since the destination was filled with these options");
  }

  std::optional<Extension> find_extension(Connection& sql) const {
    std::optional<Extension> extension = Extension::find(sql, settings_.options);
    if (!extension && settings_.takes_snapshots) throw Extension::absence(sql, "--snapshot");
    return extension;
  }

  void attempt() {
    Writer writer(settings_, *destination_, metrics_);
    Connection sql = connect_to_source(settings_);
    Connection replication = sql.another(Connection::Mode::kReplication);
    join_source(settings_, sql, replication, writer);
    const std::optional<Extension> extension = find_extension(sql);
    adopt_options(settings_, sql, extension, writer);
    check_lost_topics(settings_, writer);
    writer.commit();
    has_started_ = true;

    for (;;) {
      // The rest of a transaction comes first, since a new token would change its records.
      const bool copies_wait = settings_.takes_snapshots && !writer.state().partly_held.empty();
      if (settings_.takes_snapshots && !copies_wait) {
        copy_missing_tables(settings_, sql, *extension, writer, metrics_);
      }
      // This is after the first copies, so that all tables end at the same moment.
      if (settings_.until_now && !until_) until_ = position_of_now(sql);
      if (follow(sql, std::move(replication), writer, copies_wait) ==
          Follower::Outcome::kFinished) {
        break;
      }
      replication = sql.another(Connection::Mode::kReplication);
      join_source(settings_, sql, replication, writer);
    }
    // A large transaction may have been cut short, with earlier ones still out of sight.
    destination_->recover();
  }

  Follower::Outcome follow(Connection& sql, Connection connection, Writer& writer,
                           bool copies_wait) {
    Replication replication(std::move(connection), settings_.slot, writer.state().position,
                            options_with_tokens(writer.state()));
    check_slot_position(settings_, sql, writer);
    end_reservation(sql);
    inform(concat("streaming slot ", in_quotes(settings_.slot), " from ",
                  lsn_text(writer.state().position)));
    metrics_.streaming = 1;
    const auto outcome = Follower(replication, writer, metrics_, until_, copies_wait).run();
    metrics_.streaming = 0;
    return outcome;
  }

  PluginOptions options_with_tokens(const State& state) const {
    PluginOptions options = settings_.options;
    std::string tokens;
    for (const auto& [text, token] : state.ledger.tokens) add_item(tokens, text);
    if (!tokens.empty()) options.pairs.emplace_back("after-snapshot", tokens);
    return options;
  }

  const Settings& settings_;
  Metrics metrics_;
  std::unique_ptr<Destination> destination_;
  std::optional<Lsn> until_;
  bool has_started_ = false;
};

}  // namespace

void stream(const Settings& settings) {
  Stream(settings).run();
}

}  // namespace wal2json::reader
