// A directory of numbered files. The file being written lies in a hidden folder, beside the state.
//
// Replacing the state is the commit: it names that file and says how much of it counts. A file is
// moved into sight only after a commit has called it finished. So recovery cuts the file back to
// its length and repeats the move, and never has to look at the files that users own.

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "reader/base/json.h"
#include "reader/destinations/destination.h"
#include "reader/destinations/open_file.h"

namespace wal2json::reader {
namespace {

constexpr size_t kDigits = 12;
constexpr const char* kFileEntry = "file";
constexpr const char* kChecksumEntry = "checksum";

std::string members_of(const Entries& entries) {
  std::string members;
  for (const auto& [name, value] : entries) {
    members += concat(json::quote(name), ":", value, ",\n");
  }
  return members;
}

std::string checksum_of(std::string_view text) {
  return concat(XXH3_64bits(text.data(), text.size()));
}

class Directory final : public Destination {
 public:
  explicit Directory(const DirectorySettings& settings)
      : Destination({}),
        settings_(settings),
        visible_(File::folder(settings.path)),
        hidden_(File::folder(hidden(""))),
        lock_(hidden("lock"), O_RDWR | O_CREAT) {
    lock();
    hidden_.share_like(visible_);
    lock_.share_like(visible_);
  }

  Entries recover() override {
    if (open_file_) keep_open_file();
    open_file_.reset();
    state_ = read_state();
    number_ = 1;
    if (const auto entry = state_.find(kFileEntry); entry != state_.end()) {
      recover_file(entry->second);
    }
    for (const std::string& name : names_in(hidden(""))) {
      if (name.ends_with(".part")) remove_file(hidden(name));
    }
    refuse_to_overwrite();
    return state_;
  }

  void write(const Event& event) override {
    if (!event.value) return;
    if (!open_file_) {
      open_file_.emplace(part(file_name()), visible_, settings_.compress);
      hidden_.sync();
    }
    open_file_->add_line(*event.value);
  }

  bool wants_commit() const override {
    return open_file_ && (open_file_->text_size() >= settings_.file_size ||
                          open_file_->age() >= settings_.file_age);
  }

  void commit(const Entries& changes, bool is_last) override {
    apply_changes(state_, changes);
    if (!open_file_) return write_state();
    const Extent extent = open_file_->sync();
    const bool finishes = is_last || wants_commit();
    if (finishes && !open_file_->is_intact()) {
      const std::string path = part(file_name());
      recover();  // which throws unless the damage is in the part that the slot still has
      throw Fault(Fault::kPassing, concat(in_quotes(path), " has been damaged"));
    }
    keep_open_file();
    if (!finishes) return commit_file(file_name(), extent, false);
    finish_file(file_name(), extent);
    ++number_;
  }

  uint64_t file_number() const override { return number_; }

  std::string how_to_empty() const override {
    return concat("move ", in_quotes(settings_.path), " away");
  }

 private:
  // NFS carries only a file's lock to other machines. The folder's own lock cannot be deleted.
  void lock() const {
    const struct flock whole_file {
      .l_type = F_WRLCK, .l_whence = SEEK_SET
    };
    if (flock(visible_.descriptor(), LOCK_EX | LOCK_NB) == 0 &&
        fcntl(lock_.descriptor(), F_OFD_SETLK, &whole_file) == 0) {
      return;
    }
    if (errno != EAGAIN) throw_file_fault("lock", settings_.path);
    throw Fault(Fault::kPassing,
                concat("another wal2json is writing to ", in_quotes(settings_.path)));
  }

  std::string hidden(std::string_view name) const {
    return concat(settings_.path, "/.wal2json/", name);
  }

  std::string part(std::string_view name) const { return hidden(concat(name, ".part")); }

  std::string file_name() const {
    const std::string digits = concat(number_);
    return concat(std::string(kDigits - digits.size(), '0'), digits,
                  settings_.compress ? ".jsonl.zst" : ".jsonl");
  }

  Fault damage(const std::string& message) const {
    return {Fault::kLasting, message,
            concat("Put back what was there. To start over, ", how_to_empty(),
                   ", and run with --create --snapshot.")};
  }

  // A state of version 1 has no checksums.
  Entries read_state() const {
    const std::string path = hidden("state.json");
    if (!path_exists(path)) return {};
    const File file(path, O_RDONLY);
    const std::string text = file.read(0, file.size());
    Entries entries;
    json::Members members(text);
    for (json::Member member; members.next(member);) {
      entries.emplace(json::to_string(concat("\"", member.name, "\"")), member.value);
    }
    const auto checksum = entries.extract(kChecksumEntry);
    if (!json::is_json(text) || entries.empty() ||
        (checksum && checksum.mapped() != checksum_of(members_of(entries)))) {
      throw damage(concat("the state in ", in_quotes(path), " is damaged"));
    }
    return entries;
  }

  void write_state() const {
    const std::string members = members_of(state_);
    const File file(hidden("state.json.new"), O_WRONLY | O_CREAT | O_TRUNC);
    file.share_like(visible_);
    file.write(concat("{\n", members, "\"", kChecksumEntry, "\":", checksum_of(members), "\n}\n"));
    file.sync();
    move_file(file.path(), hidden("state.json"));
    hidden_.sync();
  }

  void commit_file(const std::string& name, const Extent& extent, bool is_finished) {
    state_[kFileEntry] =
        concat(R"({"name":)", json::quote(name), R"(,"length":)", extent.length, R"(,"checksum":)",
               extent.checksum, R"(,"finished":)", is_finished ? "true" : "false", "}");
    write_state();
  }

  void keep_open_file() {
    if (open_file_->restore_if_deleted()) hidden_.sync();
  }

  // A finished file that is not in the hidden folder is taken to have been moved into sight. So if
  // the move fails, the state must not go on calling it finished.
  void finish_file(const std::string& name, const Extent& extent) {
    commit_file(name, extent, true);
    try {
      if (open_file_) keep_open_file();
      move_file(part(name), concat(settings_.path, "/", name));
    } catch (const Fault&) {
      commit_file(name, extent, false);
      throw;
    }
    open_file_.reset();
    visible_.sync();
    hidden_.sync();
  }

  void recover_file(std::string_view entry) {
    const std::string name = json::to_string(json::find(entry, "name"));
    number_ = json::to_number(name.substr(0, kDigits)) + 1;
    const Fault loss = damage(concat("changes were lost from ", in_quotes(part(name))));
    if (!path_exists(part(name))) {
      if (json::find(entry, "finished") == "true") return;
      throw Fault(loss);
    }
    const File file(part(name), O_RDWR);
    const uint64_t length = json::to_number(json::find(entry, "length"));
    const Extent found = read_extent(file, length);
    const auto checksum = parse_number(json::find(entry, "checksum"));
    if (found != Extent{length, checksum.value_or(found.checksum)}) throw Fault(loss);
    file.cut(length);
    file.share_like(visible_);
    file.sync();
    finish_file(name, found);
  }

  // Such a file means that the state was removed, or put back from an older copy.
  void refuse_to_overwrite() const {
    for (const std::string& name : names_in(settings_.path)) {
      if (name.find(".jsonl") != kDigits) continue;
      if (parse_number(name.substr(0, kDigits)).value_or(0) < number_) continue;
      throw damage(concat(in_quotes(settings_.path), " has the file ", name,
                          ", which its state in .wal2json does not know of"));
    }
  }

  DirectorySettings settings_;
  File visible_;
  File hidden_;
  File lock_;
  Entries state_;
  uint64_t number_ = 1;  // of the file being written, or of the next one
  std::optional<OpenFile> open_file_;
};

}  // namespace

std::unique_ptr<Destination> open_directory(const DirectorySettings& settings) {
  return std::make_unique<Directory>(settings);
}

}  // namespace wal2json::reader
