// A directory of numbered files. The file being written lies in a hidden folder, beside the state.
//
// Replacing the state is the commit: it names that file and says how much of it counts. A file is
// moved into sight only after a commit has called it finished. So recovery cuts the file back to
// its length and repeats the move, and never has to look at the files that users own.

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zstd.h>

#include <cerrno>
#include <cstring>

#include "reader/base/json.h"
#include "reader/base/owned.h"
#include "reader/base/process.h"
#include "reader/destinations/destination.h"

namespace wal2json::reader {
namespace {

constexpr size_t kBufferSize = size_t{256} << 10;
constexpr uint64_t kWriteBackStep = uint64_t{2} << 20;
constexpr size_t kDigits = 12;
constexpr const char* kFileEntry = "file";

// Passes on the result of a system call, or throws.
template <typename Result>
Result checked(Result result, std::string_view verb, const std::string& path) {
  if (result >= 0) return result;
  const int error = errno;
  const bool passes = error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO;
  throw Fault(passes ? Fault::kPassing : Fault::kLasting,
              concat("could not ", verb, " ", in_quotes(path), ": ", std::strerror(error)));
}

bool exists(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno != ENOENT) checked(-1, "look for", path);
  return false;
}

class File {
 public:
  File(std::string path, int flags)
      : path_(std::move(path)),
        descriptor_(checked(open(path_.c_str(), flags | O_CLOEXEC, 0666), "open", path_)) {}

  int descriptor() const { return descriptor_.get(); }
  uint64_t size() const { return checked(lseek(descriptor(), 0, SEEK_END), "measure", path_); }
  void sync() const { checked(fsync(descriptor()), "sync", path_); }

  void cut(uint64_t length) const {
    checked(ftruncate(descriptor(), static_cast<off_t>(length)), "shorten", path_);
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor(), bytes.data(), bytes.size());
      bytes.remove_prefix(checked(count, "write to", path_));
    }
  }

  std::string read() const {
    std::string text(size(), '\0');
    text.resize(checked(pread(descriptor(), text.data(), text.size(), 0), "read", path_));
    return text;
  }

 private:
  std::string path_;
  Descriptor descriptor_;
};

File make_directory(const std::string& path) {
  if (!exists(path)) {
    const size_t slash = path.rfind('/', path.find_last_not_of('/'));
    const File parent =
        make_directory(slash == std::string::npos ? "." : path.substr(0, slash + 1));
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) checked(-1, "create", path);
    parent.sync();
  }
  return {path, O_RDONLY | O_DIRECTORY};
}

std::vector<std::string> names_in(const std::string& path) {
  const Owned<DIR, closedir> listing(opendir(path.c_str()));
  if (listing == nullptr) checked(-1, "list", path);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing.get())) names.emplace_back(entry->d_name);
  return names;
}

// The file being written.
class Output {
 public:
  Output(const std::string& path, bool compress) : file_(path, O_WRONLY | O_CREAT | O_TRUNC) {
    if (!compress) return;
    compressor_.reset(ZSTD_createCCtx());
    // The fastest level keeps up with the server, and JSON gains little from the others.
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
    compressed_.resize(ZSTD_CStreamOutSize());
  }

  uint64_t text_size() const { return text_size_; }
  Clock::duration age() const { return Clock::now() - start_; }

  void add_line(std::string_view line) {
    text_size_ += line.size() + 1;
    buffer_.append(line).push_back('\n');
    if (buffer_.size() >= kBufferSize) drain(ZSTD_e_continue);
  }

  // Gives a length at which the file is complete. Compressed, it ends a frame there.
  uint64_t sync() {
    if (synced_text_size_ == text_size_) return length_;
    drain(ZSTD_e_end);
    file_.sync();
    synced_text_size_ = text_size_;
    return length_;
  }

 private:
  void drain(ZSTD_EndDirective directive) {
    if (compressor_ == nullptr) {
      put(buffer_);
    } else {
      compress(directive);
    }
    buffer_.clear();
  }

  void compress(ZSTD_EndDirective directive) {
    ZSTD_inBuffer input{buffer_.data(), buffer_.size(), 0};
    size_t left = 0;
    do {
      ZSTD_outBuffer output{compressed_.data(), compressed_.size(), 0};
      left = ZSTD_compressStream2(compressor_.get(), &output, &input, directive);
      if (ZSTD_isError(left) != 0) {
        throw Fault(Fault::kLasting, concat("could not compress: ", ZSTD_getErrorName(left)));
      }
      put({compressed_.data(), output.pos});
    } while (directive == ZSTD_e_end ? left > 0 : input.pos < input.size);
  }

  // The disk is set to work early, so that a sync has little left to wait for.
  void put(std::string_view bytes) {
    file_.write(bytes);
    length_ += bytes.size();
    if (length_ - written_back_ < kWriteBackStep) return;
    sync_file_range(file_.descriptor(), static_cast<off_t>(written_back_), 0,
                    SYNC_FILE_RANGE_WRITE);
    written_back_ = length_;
  }

  File file_;
  Owned<ZSTD_CCtx, ZSTD_freeCCtx> compressor_;
  std::string buffer_;
  std::string compressed_;
  Clock::time_point start_ = Clock::now();
  uint64_t text_size_ = 0;
  uint64_t synced_text_size_ = 0;
  uint64_t length_ = 0;
  uint64_t written_back_ = 0;
};

class Directory final : public Destination {
 public:
  explicit Directory(const DirectorySettings& settings)
      : Destination({}),
        settings_(settings),
        visible_(lock(settings.path)),
        hidden_(make_directory(hidden(""))) {}

  Entries recover() override {
    output_.reset();
    state_ = read_state();
    number_ = 1;
    if (const auto entry = state_.find(kFileEntry); entry != state_.end()) {
      recover_file(entry->second);
    }
    for (const std::string& name : names_in(hidden(""))) {
      if (name.ends_with(".part")) checked(unlink(hidden(name).c_str()), "remove", hidden(name));
    }
    refuse_to_overwrite();
    return state_;
  }

  void write(const Event& event) override {
    if (!event.value) return;
    if (!output_) {
      output_.emplace(part(file_name()), settings_.compress);
      hidden_.sync();
    }
    output_->add_line(*event.value);
  }

  bool wants_commit() const override {
    return output_ &&
           (output_->text_size() >= settings_.file_size || output_->age() >= settings_.file_age);
  }

  void commit(const Entries& changes, bool is_last) override {
    apply_changes(state_, changes);
    if (!output_) return write_state();
    const bool finishes = is_last || wants_commit();
    commit_file(file_name(), output_->sync(), finishes);
    if (!finishes) return;
    output_.reset();
    publish(file_name());
    ++number_;
  }

  uint64_t file_number() const override { return number_; }

  std::string how_to_empty() const override {
    return concat("move ", in_quotes(settings_.path), " away");
  }

 private:
  static File lock(const std::string& path) {
    File directory = make_directory(path);
    if (flock(directory.descriptor(), LOCK_EX | LOCK_NB) == 0) return directory;
    if (errno != EWOULDBLOCK) checked(-1, "lock", path);
    throw Fault(Fault::kPassing, concat("another wal2json is writing to ", in_quotes(path)));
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
            concat("Put back what was there. To start over, ", how_to_empty(), ".")};
  }

  Entries read_state() const {
    const std::string path = hidden("state.json");
    if (!exists(path)) return {};
    const std::string text = File(path, O_RDONLY).read();
    Entries entries;
    json::Members members(text);
    for (json::Member member; members.next(member);) {
      entries.emplace(json::to_string(concat("\"", member.name, "\"")), member.value);
    }
    if (!json::is_json(text) || entries.empty()) {
      throw damage(concat("the state in ", in_quotes(path), " is damaged"));
    }
    return entries;
  }

  void write_state() const {
    std::string members;
    for (const auto& [name, value] : state_) {
      add_item(members, concat(json::quote(name), ":", value), ",\n");
    }
    const std::string path = hidden("state.json");
    const File file(part("state.json"), O_WRONLY | O_CREAT | O_TRUNC);
    file.write(concat("{\n", members, "\n}\n"));
    file.sync();
    checked(rename(part("state.json").c_str(), path.c_str()), "replace", path);
    hidden_.sync();
  }

  void commit_file(const std::string& name, uint64_t length, bool is_finished) {
    state_[kFileEntry] = concat(R"({"name":)", json::quote(name), R"(,"length":)", length,
                                R"(,"finished":)", is_finished ? "true" : "false", "}");
    write_state();
  }

  void publish(const std::string& name) const {
    const std::string path = concat(settings_.path, "/", name);
    checked(rename(part(name).c_str(), path.c_str()), "create", path);
    visible_.sync();
    hidden_.sync();
  }

  void recover_file(std::string_view entry) {
    const std::string name = json::to_string(json::find(entry, "name"));
    const uint64_t length = json::to_number(json::find(entry, "length"));
    number_ = json::to_number(name.substr(0, kDigits)) + 1;
    if (json::find(entry, "finished") != "true") {
      if (!exists(part(name)) || File(part(name), O_RDONLY).size() < length) {
        throw damage(concat("changes were lost from ", in_quotes(part(name))));
      }
      const File file(part(name), O_WRONLY);
      file.cut(length);
      file.sync();
      commit_file(name, length, true);
    }
    if (exists(part(name))) publish(name);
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
  Entries state_;
  uint64_t number_ = 1;  // of the file being written, or of the next one
  std::optional<Output> output_;
};

}  // namespace

std::unique_ptr<Destination> open_directory(const DirectorySettings& settings) {
  return std::make_unique<Directory>(settings);
}

}  // namespace wal2json::reader
