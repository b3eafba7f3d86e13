#include "plugin/rows/server_buffer.h"

#include "wal2json/format/formats.h"

namespace wal2json {

// The SQL functions run in a transaction, and the server converts their result like any other text.
bool converts_for_client(const Options& options) {
  return traits_of(options).follows_client_encoding && !IsTransactionState() &&
         pg_get_client_encoding() != GetDatabaseEncoding();
}

// A conversion that fails would block the slot for good. A client that chose a narrower encoding
// than UTF-8 gets that error all the same, since it can choose one that loses nothing.
SendableText sendable_text(const Options& options) {
  return SendableText(options.utf8_only ||
                      (converts_for_client(options) && pg_get_client_encoding() == PG_UTF8));
}

ServerBuffer::ServerBuffer(StringInfo string, const ErrorDetails& errors, SendableText text)
    : string_(string), errors_(errors), text_(text) {
  resume();
}

// An error would block the slot for good, since nothing can mend what is already in the WAL.
void ServerBuffer::report_invalid_text() const {
  ereport(WARNING, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
          errmsg("text is not valid in encoding \"%s\"", text_.encoding_name()),
          errdetail("Each invalid byte was sent as U+FFFD."));
}

void ServerBuffer::grow(size_t count) {
  CHECK_FOR_INTERRUPTS();
  const size_t used = size();
  const size_t needed = used + count;
  const size_t most = record_start_ + kMaxRecordSize;
  if (needed > most) errors_.refuse_too_large();
  if (needed > capacity()) {
    // Doubling a large buffer would claim far more than split-size leads the user to expect.
    const size_t allocated =
        std::min(needed + (needed < kHuge ? needed : needed / 4), most) + kSpare;
    string_->data = static_cast<char*>(repalloc_huge(string_->data, allocated));
    string_->maxlen = static_cast<int>(allocated);
  }
  expose(used, count);
}

void ServerBuffer::shrink() {
  constexpr int kModest = 64 * 1024;
  void* smaller = MemoryContextAlloc(GetMemoryChunkContext(string_->data), kModest);
  pfree(std::exchange(string_->data, static_cast<char*>(smaller)));
  string_->maxlen = kModest;
  resetStringInfo(string_);
  resume();
}

}  // namespace wal2json
