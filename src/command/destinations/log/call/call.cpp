// Calls of a URL or a program. A call cannot be taken back, and a copy that is cut short would read
// other rows the next time. So records are first committed to an outbox, with the checkpoint, and
// every repeat has the very same ones. A commit returns only once they have been delivered.

#include <fcntl.h>

#include "command/base/json.h"
#include "command/base/spool.h"
#include "command/destinations/log/call/courier.h"
#include "command/destinations/log/call/record_ids.h"
#include "command/destinations/log/open_file.h"
#include "command/destinations/log/state_folder.h"

namespace wal2json::command {
namespace {

constexpr const char* kOutboxEntry = "outbox";
constexpr const char* kIdEntry = "last id";
constexpr std::string_view kOutboxEnding = ".outbox";

// In a backlog, the receiver should not wait long while the next one fills.
constexpr uint64_t kFullOutbox = uint64_t{4} << 20;

// Its table and its key, as members of JSON. Formats 1 and 2 do not say what the key is.
void describe_row(const Change& row, std::string& text) {
  constexpr size_t kLongestValue = 100;
  const TableSchema& schema = row.table->schema;
  text += row.table->json_name;
  if (schema.key.empty()) return;
  const RowText values = row.kind == Change::Kind::kDelete ? row.old_row() : row.new_row();
  for (const size_t index : schema.key) {
    const Column& column = schema.columns[index];
    const std::string_view value = values.value_of(column).substr(0, kLongestValue);
    text.append(",\"")
        .append(column.json_name)
        .append("\":")
        .append(value.substr(0, value.find('\t')));
  }
}

// Of a transaction in format 1. Only its last part has the position that all their ids are made of.
bool is_early_part(const Change* change) {
  if (change == nullptr || change->kind != Change::Kind::kOther) return false;
  const std::string_view head = change->line.substr(0, change->line.find(R"("change":)"));
  return head.find(R"("partial":true)") != std::string_view::npos;
}

class Calls final : public StateFolder {
 public:
  Calls(const CallSettings& settings, const std::string& state, CallCounters& counters)
      : StateFolder({.between_commits = 0ms}, state), courier_(settings, path(), counters) {}

  Entries recover() override {
    outbox_.reset();
    parts_ = {};
    Entries entries = StateFolder::recover();
    ids_ =
        entries.contains(kIdEntry) ? RecordIds(json::to_string(entries.at(kIdEntry))) : RecordIds();
    waiting_ = entries.contains(kOutboxEntry) ? entries.at(kOutboxEntry) : "";
    return entries;
  }

  void note_begin(const Change& begin) override { ids_.advance(begin.lsn().value_or(0)); }

  // As in Kafka, the ends of transactions are left out, so that one change is one record.
  void write(const Event& event) override {
    if (!event.value) return;
    const bool is_own_line = source != nullptr && event.value->data() == source->line.data();
    if (is_own_line &&
        (source->kind == Change::Kind::kBegin || source->kind == Change::Kind::kCommit))
      return;
    if (is_early_part(source)) return parts_.add(*event.value);
    if (!parts_.empty()) parts_.drain([this](std::string_view part) { add(part); });
    add(*event.value);
  }

  bool wants_commit() const override { return outbox_ && outbox_->text_size() >= kFullOutbox; }

  void commit(const Entries& changes, bool is_last) override {
    if (!waiting_.empty()) deliver_what_was_left();
    Entries all = changes;
    const Extent extent = outbox_ ? outbox_->sync() : Extent();
    all[kOutboxEntry] = !outbox_ ? ""
                                 : fmt::format(R"({{"name":"{}","length":{},"checksum":{}}})",
                                               name_, extent.length, extent.checksum);
    if (outbox_) all[kIdEntry] = json::quote(ids_.last());
    store(all);
    remove_other_outboxes();
    if (!outbox_) return;
    outbox_.reset();
    courier_.deliver(name_, extent.length);
    if (is_last) commit({}, false);  // NOLINT(misc-no-recursion): this one has no outbox
  }

  std::string failure() override { return Courier::failure_in(path()); }

 private:
  void add(std::string_view record) {
    if (!outbox_) {
      name_ = new_uuid().append(kOutboxEnding);
      outbox_.emplace(path() + name_, folder(), false);
    }
    line_.clear();
    if (source != nullptr && source->is_row()) describe_row(*source, line_);
    ids_.advance(checkpoint->position);
    ids_.append(record, source, line_ += '\t');
    outbox_->add_line(line_);
  }

  void deliver_what_was_left() {
    const std::string name = json::to_string(json::find(waiting_, "name"));
    const Extent extent{json::to_number(json::find(waiting_, "length")),
                        json::to_number(json::find(waiting_, "checksum"))};
    if (!path_exists(path() + name) ||
        read_extent(File(path() + name, O_RDONLY), extent.length) != extent) {
      throw Error(
          Error::kPermanent, in_quotes(path() + name) + " is missing or damaged",
          fmt::format("The slot still has its changes: {}, and start again.", how_to_empty()));
    }
    courier_.deliver(name, extent.length);
    waiting_.clear();
  }

  void remove_other_outboxes() const {
    for (const std::string& name : names_in(path())) {
      if (name.ends_with(kOutboxEnding) && (!outbox_ || name != name_)) remove_file(path() + name);
    }
  }

  Courier courier_;
  RecordIds ids_;
  Spool parts_;
  std::string waiting_;  // the entry of an outbox that an earlier attempt may not have delivered
  std::optional<OpenFile> outbox_;
  std::string name_;
  std::string line_;
};

}  // namespace

std::unique_ptr<Sink> open_calls(const CallSettings& settings, const std::string& state,
                                 CallCounters& counters) {
  return std::make_unique<Calls>(settings, state, counters);
}

}  // namespace wal2json::command
