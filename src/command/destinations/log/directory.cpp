// A directory of numbered files. The file being written lies in a hidden folder, beside the state.
//
// Storing the state is the commit: it names that file and says how much of it counts. A file is
// moved into sight only after a commit has called it finished. So recovery cuts the file back to
// its length and repeats the move, and never has to look at the files that users own.

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "command/base/json.h"
#include "command/base/process.h"
#include "command/destinations/log/open_file.h"
#include "command/destinations/log/sinks.h"
#include "command/destinations/log/state_files.h"
#include "command/store/journal.h"

namespace wal2json::command {
namespace {

constexpr const char* kFileEntry = "file";

// A request to copy a table again is an empty file, whose name ends with the table's OID.
constexpr std::string_view kRequestPrefix = "recopy-";

// The folders, locked against any other writer.
struct Folders {
  explicit Folders(const std::string& path)
      : visible(File::folder(path)), hidden(make_hidden()), lock(make_lock()) {
    check_lock(flock(visible.descriptor(), LOCK_EX | LOCK_NB));
  }

  File make_hidden() const {
    File folder = File::folder(visible.path() + "/.wal2json/");
    folder.share_like(visible);
    return folder;
  }

  // NFS carries only a file's lock to other machines. The folder's own lock cannot be deleted.
  File make_lock() const {
    File file(hidden.path() + "lock", O_RDWR | O_CREAT);
    struct flock whole_file = {};
    whole_file.l_type = F_WRLCK;
    check_lock(fcntl(file.descriptor(), F_OFD_SETLK, &whole_file));
    file.share_like(visible);
    return file;
  }

  void check_lock(int result) const {
    if (result == 0) return;
    if (errno != EAGAIN) throw_file_error("lock", visible.path());
    throw Error(Error::kTransient, "another wal2json is writing to " + in_quotes(visible.path()));
  }

  File visible;
  File hidden;
  File lock;
};

class Directory final : public Sink {
 public:
  Directory(const DirectorySettings& settings, Access access) : Sink({}), settings_(settings) {
    if (access == Access::kWrite) folders_ = std::make_unique<Folders>(settings.path);
  }

  Entries peek() override { return read_state().entries; }

  Entries recover() override {
    restore_what_was_deleted();
    open_file_.reset();
    taken_requests_.clear();
    state_.reset();  // so as not to hold two
    state_ = std::make_unique<StateFiles>(folders_->hidden, folders_->visible, read_state());
    number_ = 1;
    if (const auto entry = state_->entries().find(kFileEntry); entry != state_->entries().end()) {
      recover_file(std::string(entry->second));
    }
    for (const std::string& name : names_in(hidden(""))) {
      if (!name.ends_with(".part")) continue;
      if (state_->entries().empty())
        throw damage("the state in " + in_quotes(hidden("")) + " was deleted");
      remove_file(hidden(name));
    }
    refuse_to_overwrite();
    return state_->entries();
  }

  void write(const Event& event) override {
    if (!event.value) return;
    if (!open_file_) {
      restore_what_was_deleted();
      open_file_ =
          std::make_unique<OpenFile>(part(file_name()), folders_->visible, settings_.compress);
      folders_->hidden.sync();
    }
    open_file_->add_line(*event.value);
  }

  bool wants_commit() const override {
    return open_file_ && (open_file_->text_size() >= settings_.file_size ||
                          open_file_->age() >= settings_.file_age);
  }

  void commit(const Entries& changes, bool is_last) override {
    restore_what_was_deleted();
    open_file_ ? commit_open_file(changes, is_last || wants_commit()) : state_->commit(changes);
    for (const std::string& name : std::exchange(taken_requests_, {})) unlink(hidden(name).c_str());
  }

  void request_copies(const std::set<Oid>& tables) override {
    for (const Oid table : tables) {
      File(hidden(fmt::format("{}{}", kRequestPrefix, table)), O_RDONLY | O_CREAT).sync();
    }
    File::folder(hidden("")).sync();
  }

  std::set<Oid> take_requests() override {
    restore_what_was_deleted();
    std::set<Oid> tables;
    for (const std::string& name : names_in(hidden(""))) {
      if (!name.starts_with(kRequestPrefix) || !taken_requests_.insert(name).second) continue;
      tables.insert(parse_number(name.substr(kRequestPrefix.size())).value_or(0));
    }
    return tables;
  }

  uint64_t file_number() const override { return number_; }

  std::string how_to_empty() const override {
    return fmt::format("move {} away", in_quotes(settings_.path));
  }

 private:
  std::string hidden(std::string_view name) const {
    return fmt::format("{}/.wal2json/{}", settings_.path, name);
  }

  std::string part(std::string_view name) const { return hidden(fmt::format("{}.part", name)); }

  std::string file_name() const { return log_file_name(number_, settings_.compress); }

  Error damage(const std::string& message) const {
    return {
        Error::kPermanent, message,
        fmt::format("Put back what was there. To start over, {}, and run with --create --snapshot.",
                    how_to_empty())};
  }

  StoredState read_state() const {
    if (has_journal(settings_.path)) {
      throw Error(Error::kPermanent,
                  in_quotes(settings_.path) + " has the state of Delta tables or of calls",
                  "Add --format delta, or give another folder.");
    }
    if (std::optional<StoredState> state = read_state_in(hidden(""))) return std::move(*state);
    throw damage(fmt::format("the state in {} is damaged", in_quotes(hidden(""))));
  }

  void commit_open_file(const Entries& changes, bool finishes) {
    if (finishes && !open_file_->is_intact()) {
      const std::string path = part(file_name());
      recover();  // which throws unless the damage is in the part that the slot still has
      throw Error(Error::kTransient, in_quotes(path) + " has been damaged");
    }
    const Extent extent = open_file_->sync();
    if (!finishes) return commit_file(changes, file_name(), extent, false);
    finish_file(changes, file_name(), extent);
    ++number_;
  }

  void commit_file(Entries changes, const std::string& name, const Extent& extent,
                   bool is_finished) {
    changes[kFileEntry] =
        fmt::format(R"({{"name":{},"length":{},"checksum":{},"finished":{}}})", json::quote(name),
                    extent.length, extent.checksum, is_finished);
    state_->commit(changes);
  }

  // This process still has all that the hidden folder had.
  void restore_what_was_deleted() {
    if (!state_) return;
    if (!folders_->hidden.is_in_place() && folders_->visible.is_in_place()) {
      folders_->hidden = folders_->make_hidden();
      folders_->lock = folders_->make_lock();
    }
    if (open_file_ && open_file_->restore_if_deleted()) folders_->hidden.sync();
    state_->restore_if_deleted();
  }

  // A finished file that is not in the hidden folder is taken to have been moved into sight. So if
  // the move fails, the state must not go on calling it finished.
  void finish_file(const Entries& changes, const std::string& name, const Extent& extent) {
    commit_file(changes, name, extent, true);
    try {
      restore_what_was_deleted();
      move_file(part(name), fmt::format("{}/{}", settings_.path, name));
    } catch (const Error&) {
      commit_file({}, name, extent, false);
      throw;
    }
    open_file_.reset();
    folders_->visible.sync();
    folders_->hidden.sync();
  }

  void recover_file(std::string_view entry) {
    const std::string name = json::to_string(json::find(entry, "name"));
    number_ = log_file_number(name) + 1;
    const Error loss = damage(fmt::format("changes were lost from {}", in_quotes(part(name))));
    if (!path_exists(part(name))) {
      if (json::find(entry, "finished") == "true") return;
      throw Error(loss);
    }
    const File file(part(name), O_RDWR);
    const uint64_t length = json::to_number(json::find(entry, "length"));
    const Extent found = read_extent(file, length);
    const auto checksum = parse_number(json::find(entry, "checksum"));
    if (found != Extent{length, checksum.value_or(found.checksum)}) throw Error(loss);
    file.cut(length);
    file.share_like(folders_->visible);
    file.sync();
    finish_file({}, name, found);
  }

  // Such a file means that the state was removed, or put back from an older copy.
  void refuse_to_overwrite() const {
    for (const std::string& name : names_in(settings_.path)) {
      if (log_file_number(name) < number_) continue;
      throw damage(fmt::format("{} has the file {}, which its state in .wal2json does not know of",
                               in_quotes(settings_.path), name));
    }
  }

  DirectorySettings settings_;
  std::unique_ptr<Folders> folders_;  // unless it is only inspected
  std::unique_ptr<StateFiles> state_;
  std::set<std::string> taken_requests_;  // since the last commit
  uint64_t number_ = 1;                   // of the file being written, or of the next one
  std::unique_ptr<OpenFile> open_file_;
};

}  // namespace

std::unique_ptr<Sink> open_directory(const DirectorySettings& settings, Access access) {
  return std::make_unique<Directory>(settings, access);
}

}  // namespace wal2json::command
