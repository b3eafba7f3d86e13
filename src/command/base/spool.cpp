#include "command/base/spool.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "command/base/error.h"
#include "command/base/text.h"

namespace wal2json::command {
namespace {

constexpr size_t kMostInMemory = size_t{1} << 20;

Error spool_failure() {
  return {Error::kTransient,
          fmt::format("could not use a temporary file: {}", std::strerror(errno)),
          "Set TMPDIR to a folder with room."};
}

FILE* open_nameless_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/wal2json-XXXXXX", folder != nullptr ? folder : P_tmpdir);
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) throw spool_failure();
  unlink(path.c_str());
  return fdopen(descriptor, "w+");
}

}  // namespace

void Spool::add(std::string_view text) {
  const size_t size = text.size();
  memory_.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  ++count_;
  if (memory_.size() >= kMostInMemory) spill();
}

void Spool::spill() {
  if (file_ == nullptr) file_.reset(open_nameless_file());
  const std::string bytes = std::exchange(memory_, {});
  if (fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw spool_failure();
}

void Spool::drain(const std::function<void(std::string_view)>& take) {
  if (empty()) return;
  Spool full = std::exchange(*this, {});
  if (full.file_ != nullptr) {
    full.spill();
  } else {
    full.file_.reset(fmemopen(full.memory_.data(), full.memory_.size(), "r"));
  }
  FILE* file = full.file_.get();
  if (fseek(file, 0, SEEK_SET) != 0) throw spool_failure();
  std::string text;
  for (size_t size = 0; full.count_ > 0; --full.count_) {
    if (fread(&size, sizeof size, 1, file) != 1) throw spool_failure();
    text.resize(size);
    if (fread(text.data(), 1, size, file) != size) throw spool_failure();
    take(text);
  }
}

}  // namespace wal2json::command
