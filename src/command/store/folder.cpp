// A store in a folder. What it makes gets the access that the folder's group has.

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "command/base/error.h"
#include "command/store/files.h"
#include "command/store/s3.h"

namespace wal2json::command {
namespace {

std::string folder_above(const std::string& path) {
  return path.substr(0, path.rfind('/', path.size() - 2) + 1);
}

class FileUpload final : public Upload {
 public:
  explicit FileUpload(File file) : file_(std::move(file)) {}

  // The disk is set to work early, so that the sync has little left to wait for.
  void write(std::string_view bytes) override {
    constexpr uint64_t kWriteBackStep = uint64_t{2} << 20;
    file_.write(bytes);
    unsent_ += bytes.size();
    if (unsent_ < kWriteBackStep) return;
    sync_file_range(file_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unsent_ = 0;
  }

  void finish() override {
    file_.sync();
    File::folder(folder_above(file_.path())).sync();
  }

 private:
  File file_;
  uint64_t unsent_ = 0;
};

class FolderStore final : public Store {
 public:
  using Store::Store;

  bool is_remote() const override { return false; }
  bool exists(const std::string& key) override { return path_exists(path_of(key)); }

  std::optional<std::string> get(const std::string& key, uint64_t offset, uint64_t size) override
      try {
    const File file(path_of(key), O_RDONLY);
    return file.read(offset, size != 0 ? size : file.size());
  } catch (const Error&) {
    if (exists(key)) throw;
    return std::nullopt;
  }

  std::vector<StoredObject> list(const std::string& folder, const std::string& after) override {
    std::vector<StoredObject> objects;
    if (!exists(folder)) return objects;
    for (std::string& name : names_in(path_of(folder))) {
      struct stat status {};
      if (name <= after || stat(path_of(folder + name).c_str(), &status) != 0) continue;
      if (!S_ISREG(status.st_mode)) continue;
      const WallTime modified(status.st_mtim.tv_sec * 1s +
                              status.st_mtim.tv_nsec / 1'000'000 * 1ms);
      objects.push_back({std::move(name), static_cast<uint64_t>(status.st_size), modified});
    }
    std::ranges::sort(objects, {}, &StoredObject::name);
    return objects;
  }

  // A link, unlike a rename, never replaces a file, over NFS either.
  bool create(const std::string& key, std::string_view bytes) override {
    const std::string draft = write_draft(key, bytes);
    const bool is_new = link_file(draft, key);
    remove_file(draft);
    sync_folder_of(key);
    return is_new || get(key, 0, 0) == bytes;
  }

  void replace(const std::string& key, std::string_view bytes) override {
    move_file(write_draft(key, bytes), path_of(key));
    sync_folder_of(key);
  }

  std::unique_ptr<Upload> upload(const std::string& key) override {
    return std::make_unique<FileUpload>(new_file(path_of(key)));
  }

  // The copy must count as new, as it does in S3.
  bool copy(const std::string& from, const std::string& to) override {
    if (!exists(from)) return false;
    make_folder(folder_above(path_of(to)));
    link_file(path_of(from), to);
    utimensat(AT_FDCWD, path_of(to).c_str(), nullptr, 0);
    sync_folder_of(to);
    return true;
  }

  // S3 has no empty folders, and people expect none here.
  void remove(const std::string& key) override {
    const std::string path = path_of(key);
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw_file_error("remove", path);
    for (std::string folder = folder_above(path);
         folder.size() > top.size() + 1 && rmdir(folder.c_str()) == 0;) {
      folder = folder_above(folder);
    }
  }

 private:
  std::string path_of(const std::string& key) const { return fmt::format("{}/{}", top, key); }

  void sync_folder_of(const std::string& key) const {
    File::folder(folder_above(path_of(key))).sync();
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as a key
  void make_folder(const std::string& path) const {
    if (path.size() <= top.size() + 1 || path_exists(path)) return;
    make_folder(folder_above(path));
    File::folder(path).share_like(File::folder(top));
  }

  File new_file(const std::string& path) const {
    const File model = File::folder(top);
    make_folder(folder_above(path));
    File file(path, O_WRONLY | O_CREAT | O_EXCL);
    file.share_like(model);
    return file;
  }

  std::string write_draft(const std::string& key, std::string_view bytes) const {
    const File file = new_file(fmt::format("{}.{}.tmp", folder_above(path_of(key)), new_uuid()));
    try {
      file.write(bytes);
      file.sync();
    } catch (const Error&) {
      remove_file(file.path());
      throw;
    }
    return file.path();
  }

  // Gives false if the key is taken.
  bool link_file(const std::string& path, const std::string& key) const {
    if (link(path.c_str(), path_of(key).c_str()) == 0) return true;
    if (errno != EEXIST) throw_file_error("create", path_of(key));
    return false;
  }
};

}  // namespace

std::unique_ptr<Store> open_store(const std::string& location) {
  return is_in_s3(location) ? open_s3(location) : std::make_unique<FolderStore>(location);
}

}  // namespace wal2json::command
