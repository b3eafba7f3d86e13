#include "command/destinations/log/log.h"

#include "command/base/process.h"

namespace wal2json::command {
namespace {

Abilities abilities_of(const Sink::Traits& sink, const Format& format) {
  return {.keeps_history = true,
          .commits_checkpoint = sink.outlives_process,
          .commits_in_parts = sink.has_topics,
          .fences_writers = sink.has_topics,
          .has_copy_markers = format.is_verbatim && format.version >= 3,
          .truncates_together = format.is_verbatim && !sink.has_topics,
          .places_by_name_and_key = sink.has_topics || !format.is_verbatim,
          .needs_unique_keys = !format.is_verbatim,
          .between_commits = sink.between_commits};
}

class Log final : public Destination {
 public:
  Log(std::unique_ptr<Sink> sink, const Format& format, Context context)
      : Destination(abilities_of(sink->traits, format)),
        sink_(std::move(sink)),
        format_(format),
        context_(std::move(context)) {}

  Entries peek() override { return sink_->peek(); }

  Entries recover() override {
    encoding_.reset();
    sink_->source = nullptr;
    context_.stored = sink_->recover();
    context_.changes.clear();
    encoding_ = format_.make_encoding(*sink_, context_);
    return std::exchange(context_.stored, {});
  }

  Written write(const Change& change) override {
    if (change.kind == Change::Kind::kBegin) sink_->note_begin(change);
    sink_->source = &change;
    const Written written = encoding_->encode(change);
    sink_->source = nullptr;
    return written;
  }

  void commit(const Entries& changes, bool is_last) override {
    if (context_.changes.empty()) return sink_->commit(changes, is_last);
    Entries all = std::exchange(context_.changes, {});
    all.insert(changes.begin(), changes.end());
    sink_->commit(all, is_last);
  }

  std::map<Oid, std::string> take_lost_tables(const Checkpoint& checkpoint) override {
    const std::vector<std::string> names = sink_->lost_topics();
    const std::set<std::string> topics(names.begin(), names.end());
    std::map<Oid, std::string> lost;
    if (topics.empty()) return lost;
    for (const auto& [oid, tracked] : checkpoint.tables) {
      if (tracked.sent_name.empty()) continue;
      Table table = Table::named(tracked.sent_name);
      if (!topics.contains(sink_->name_of_topic(encoding_->topic_of(table)))) continue;
      lost[oid] = fmt::format("the topic of table {} was deleted", table.label());
    }
    if (lost.size() < topics.size()) {
      warn(fmt::format("{} of the deleted topics had logical messages, or a table that is gone",
                       topics.size() - lost.size()));
    }
    return lost;
  }

  std::string how_to_empty() const override { return sink_->how_to_empty(); }
  void request_copies(const std::set<Oid>& tables) override { sink_->request_copies(tables); }
  std::set<Oid> take_requests() override { return sink_->take_requests(); }
  void check_for_other_writer() override { sink_->check_for_other_writer(); }
  std::string failure() override { return sink_->failure(); }
  bool retire() override { return sink_->retire(); }
  void show_presence() override { sink_->show_presence(); }
  std::optional<Error> refusal_of_copy(const Table& table) override {
    return encoding_->refusal_of_copy(table);
  }

  bool prepare_copy(const Table& table, bool has_begun) override {
    return encoding_->prepare_copy(table, has_begun);
  }
  bool has_work() const override { return encoding_->has_work(); }
  void work() override { encoding_->work(); }
  std::vector<Finding> take_findings() override { return encoding_->take_findings(); }

  void note_start(const Start& start) override {
    sink_->checkpoint = start.checkpoint;
    context_.is_slot_new |= start.is_slot_new;
    context_.takes_snapshots = start.takes_snapshots;
  }

  void flush() override {
    encoding_->flush();
    sink_->flush();
  }

  bool wants_commit() const override { return sink_->wants_commit(); }
  bool is_overdue() const override { return sink_->is_overdue(); }
  Lsn acknowledgeable(Lsn committed) override { return sink_->acknowledgeable(committed); }

 private:
  std::unique_ptr<Sink> sink_;
  const Format& format_;
  Context context_;
  std::unique_ptr<Encoding> encoding_;
};

}  // namespace

std::unique_ptr<Destination> make_log(std::unique_ptr<Sink> sink, const Format& format,
                                      Context context) {
  return std::make_unique<Log>(std::move(sink), format, std::move(context));
}

}  // namespace wal2json::command
