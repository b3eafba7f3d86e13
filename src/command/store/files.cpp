#include "command/store/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "command/model/destination.h"

namespace wal2json::command {
namespace {

// Passes on the result of a system call, or throws.
template <typename Result>
Result checked(Result result, std::string_view verb, const std::string& path) {
  if (result < 0) throw_file_error(verb, path);
  return result;
}

struct stat status_of(const File& file) {
  struct stat status {};
  checked(fstat(file.descriptor(), &status), "look at", file.path());
  return status;
}

}  // namespace

void throw_file_error(std::string_view verb, const std::string& path) {
  const int error = errno;
  const std::string message =
      fmt::format("could not {} {}: {}", verb, in_quotes(path), std::strerror(error));
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) throw DiskFull(message);
  throw Error(error == EIO ? Error::kTransient : Error::kPermanent, message);
}

bool path_exists(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno != ENOENT) throw_file_error("look for", path);
  return false;
}

std::vector<std::string> names_in(const std::string& folder) {
  const Owned<DIR, closedir> listing(opendir(folder.c_str()));
  if (listing == nullptr) throw_file_error("list", folder);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing.get())) names.emplace_back(entry->d_name);
  return names;
}

void remove_file(const std::string& path) {
  checked(unlink(path.c_str()), "remove", path);
}

void move_file(const std::string& from, const std::string& to) {
  checked(rename(from.c_str(), to.c_str()), "create", to);
}

File::File(std::string path, int flags)
    : path_(std::move(path)),
      descriptor_(checked(open(path_.c_str(), flags | O_CLOEXEC, 0600), "open", path_)) {}

File File::folder(const std::string& path) {
  if (!path_exists(path)) {
    const size_t slash = path.rfind('/', path.find_last_not_of('/'));
    const File parent = folder(slash == std::string::npos ? "." : path.substr(0, slash + 1));
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_file_error("create", path);
    parent.sync();
  }
  return {path, O_RDONLY | O_DIRECTORY};
}

uint64_t File::size() const {
  return status_of(*this).st_size;
}

bool File::is_in_place() const {
  struct stat at_path {};
  return stat(path_.c_str(), &at_path) == 0 && at_path.st_ino == status_of(*this).st_ino;
}

// The group bits are only given to the folder's own group, which this process may not be in. Some
// file systems have no modes, so a refusal to set one is no error.
void File::share_like(const File& folder) const {
  const struct stat model = status_of(folder);
  const bool has_its_group = fchown(descriptor(), -1, model.st_gid) == 0;
  const mode_t mode = S_IRWXU | (has_its_group ? model.st_mode & (S_IRWXG | S_ISGID) : 0);
  fchmod(descriptor(), S_ISDIR(status_of(*this).st_mode) ? mode : mode & 0660);
}

std::string File::read(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      checked(pread(descriptor(), bytes.data(), size, static_cast<off_t>(offset)), "read", path_));
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor(), bytes.data(), bytes.size());
    bytes.remove_prefix(checked(count, "write to", path_));
  }
}

void File::cut(uint64_t length) const {
  checked(ftruncate(descriptor(), static_cast<off_t>(length)), "shorten", path_);
}

void File::sync() const {
  checked(fsync(descriptor()), "sync", path_);
}

}  // namespace wal2json::command
