#include "command/destinations/log/open_file.h"

#include <fcntl.h>

#include "command/base/process.h"

namespace wal2json::command {
namespace {

constexpr size_t kBlockSize = size_t{256} << 10;
constexpr uint64_t kWriteBackStep = uint64_t{2} << 20;
constexpr uint64_t kEarlySyncStep = uint64_t{4} << 20;

// Hands over the file's first bytes in blocks, and gives how many there were.
uint64_t read_blocks(const File& file, uint64_t length, auto take) {
  uint64_t done = 0;
  while (done < length) {
    const std::string block = file.read(done, std::min(kBlockSize, length - done));
    if (block.empty()) break;
    take(block);
    done += block.size();
  }
  return done;
}

File create_in(const File& folder, const std::string& path) {
  File file(path, O_RDWR | O_CREAT | O_TRUNC);
  file.share_like(folder);
  return file;
}

}  // namespace

Extent read_extent(const File& file, uint64_t length) {
  Checksum checksum;
  const uint64_t found =
      read_blocks(file, length, [&](std::string_view block) { checksum.add(block); });
  return {found, checksum.value()};
}

OpenFile::OpenFile(const std::string& path, const File& folder, bool compress)
    : folder_(folder), file_(create_in(folder, path)), compressor_(compress) {}

void OpenFile::add_line(std::string_view line) {
  text_size_ += line.size() + 1;
  buffer_.append(line).push_back('\n');
  if (buffer_.size() >= kBlockSize) drain(false);
}

Extent OpenFile::sync() {
  end_frame();
  wait_for_early_sync();
  if (std::exchange(synced_length_, length_) != length_) file_.sync();
  return extent();
}

void OpenFile::end_frame() {
  if (std::exchange(drained_text_size_, text_size_) != text_size_) drain(true);
}

bool OpenFile::is_intact() {
  end_frame();
  return file_.size() == length_ && read_extent(file_, length_) == extent();
}

bool OpenFile::restore_if_deleted() {
  if (file_.is_in_place()) return false;
  wait_for_early_sync();
  File copy = create_in(folder_, file_.path());
  read_blocks(file_, length_, [&](std::string_view block) { copy.write(block); });
  copy.sync();
  file_ = std::move(copy);
  warn(fmt::format("{} was deleted, and has been written again", in_quotes(file_.path())),
       "Leave the folder .wal2json alone.");
  return true;
}

void OpenFile::drain(bool ends_frame) {
  compressor_.pass(buffer_, ends_frame, [this](std::string_view bytes) { put(bytes); });
  buffer_.clear();
}

// The disk is set to work early, so that a sync has little left to wait for.
void OpenFile::put(std::string_view bytes) {
  file_.write(bytes);
  checksum_.add(bytes);
  length_ += bytes.size();
  if (length_ - written_back_ < kWriteBackStep) return;
  sync_file_range(file_.descriptor(), static_cast<off_t>(written_back_), 0, SYNC_FILE_RANGE_WRITE);
  written_back_ = length_;
  if (length_ - synced_early_ >= kEarlySyncStep) sync_early();
}

// The disk's own cache is emptied only by a sync, so one runs on another thread now and then.
void OpenFile::sync_early() {
  if (early_sync_.valid() && early_sync_.wait_for(0s) != std::future_status::ready) return;
  wait_for_early_sync();
  synced_early_ = length_;
  early_sync_ = std::async(std::launch::async, [this] { file_.sync(); });
}

// The kernel reports a failed write only once, so that sync's error must not be lost.
void OpenFile::wait_for_early_sync() {
  if (early_sync_.valid()) early_sync_.get();
}

}  // namespace wal2json::command
