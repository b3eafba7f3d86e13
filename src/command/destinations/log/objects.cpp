// Numbered files in S3. Each is uploaded under a hidden name, and the commit that counts it has it
// copied into sight. So a commit finishes a file, and recovery repeats the copy.

#include "command/base/json.h"
#include "command/destinations/log/log_file.h"
#include "command/destinations/log/sinks.h"
#include "command/store/journal.h"

namespace wal2json::command {
namespace {

constexpr const char* kObjectEntry = "object";
constexpr size_t kBlockOfLines = size_t{256} << 10;

class Objects final : public Sink {
 public:
  explicit Objects(const DirectorySettings& settings)
      : Sink({.between_commits = settings.file_age}), settings_(settings) {}

  Entries peek() override { return journal_.read(); }

  Entries recover() override {
    upload_.reset();
    lines_.clear();
    size_ = 0;
    number_ = 1;
    journal_.forget_taken_requests();
    const Entries& entries = journal_.read();
    if (const auto found = entries.find(kObjectEntry); found != entries.end()) show(found->second);
    refuse_to_overwrite();
    return entries;
  }

  void write(const Event& event) override {
    if (!event.value) return;
    if (!upload_) start_file();
    size_ += event.value->size() + 1;
    lines_.append(*event.value).push_back('\n');
    if (lines_.size() >= kBlockOfLines) drain(false);
  }

  bool wants_commit() const override { return size_ >= settings_.file_size; }

  void commit(const Entries& changes, bool) override {
    if (!upload_) return journal_.commit(changes);
    drain(true);
    std::exchange(upload_, nullptr)->finish();
    size_ = 0;
    Entries all = changes;
    all[kObjectEntry] = fmt::format(R"({{"name":"{}","part":"{}"}})",
                                    log_file_name(number_, settings_.compress), part_);
    journal_.commit(all);
    if (!show(all[kObjectEntry])) {
      throw Error(
          Error::kPermanent, fmt::format("changes were lost with {}", store_->label(part_)),
          fmt::format("Leave .wal2json alone. To start over, {}, and run with --create --snapshot.",
                      how_to_empty()));
    }
    if (!std::exchange(has_tidied_, true)) remove_parts_left_behind();
  }

  void request_copies(const std::set<Oid>& tables) override { journal_.request_copies(tables); }
  std::set<Oid> take_requests() override { return journal_.take_requests(); }
  std::string how_to_empty() const override { return journal_.how_to_empty(); }
  uint64_t file_number() const override { return number_; }

 private:
  void start_file() {
    part_ = fmt::format("{}{}-{}.part", Journal::kFolder, number_, new_uuid());
    upload_ = store_->upload(part_);
    compressor_ = Compressor(settings_.compress);
  }

  void drain(bool is_end) {
    compressor_.pass(lines_, is_end, [&](std::string_view bytes) { upload_->write(bytes); });
    lines_.clear();
  }

  // A part that is missing has been shown, and users may have taken its file away since.
  bool show(std::string_view entry) {
    const std::string name = json::to_string(json::find(entry, "name"));
    const std::string part = json::to_string(json::find(entry, "part"));
    number_ = log_file_number(name) + 1;
    if (!store_->copy(part, name)) return store_->exists(name);
    store_->remove(part);
    return true;
  }

  // Those of later files would be another writer's.
  void remove_parts_left_behind() {
    for (const StoredObject& object : store_->list(Journal::kFolder)) {
      const auto number = parse_number(object.name.substr(0, object.name.find('-')));
      if (object.name.ends_with(".part") && number < number_)
        store_->remove(Journal::kFolder + object.name);
    }
  }

  // Such a file means that the state was removed, or put back from an older copy.
  void refuse_to_overwrite() {
    for (const StoredObject& object : store_->list("", log_file_name(number_ - 1, true))) {
      if (log_file_number(object.name) < number_) continue;
      throw Error(
          Error::kPermanent,
          fmt::format("{} has the file {}, which its state in .wal2json does not know of",
                      store_->label(), object.name),
          fmt::format("To start over, {}, and run with --create --snapshot.", how_to_empty()));
    }
  }

  const DirectorySettings settings_;
  const std::unique_ptr<Store> store_ = open_store(settings_.path);
  Journal journal_{*store_};
  uint64_t number_ = 1;  // of the file being written, or of the next one
  std::string part_;
  std::unique_ptr<Upload> upload_;
  Compressor compressor_{false};
  std::string lines_;
  uint64_t size_ = 0;
  bool has_tidied_ = false;
};

}  // namespace

std::unique_ptr<Sink> open_objects(const DirectorySettings& settings) {
  return std::make_unique<Objects>(settings);
}

}  // namespace wal2json::command
