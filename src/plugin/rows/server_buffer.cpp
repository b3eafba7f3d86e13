#include "plugin/rows/server_buffer.h"

#include "plugin/server/workarounds/binary_results.h"
#include "wal2json/format/formats.h"

namespace wal2json {

// The SQL functions run in a transaction, and the server converts their result like any other text.
bool converts_for_client(const Options& options) {
  return traits_of(options).follows_client_encoding && !IsTransactionState() &&
         pg_get_client_encoding() != GetDatabaseEncoding();
}

// A conversion that fails would block the slot for good. A client that chose a narrower encoding
// than UTF-8 gets that error all the same, since it can choose one that loses nothing.
// An SQL function's result is converted only after the slot has advanced, so there it loses rows.
TextRule::TextRule(const Options& options, const LogicalDecodingContext* context)
    : for_text_(options.utf8_only || (traits_of(options).follows_client_encoding &&
                                      pg_get_client_encoding() == PG_UTF8)),
      for_bytea_(options.utf8_only),
      context_(context) {}

const SendableText& TextRule::in_force() const {
  return context_ != nullptr && returns_bytea(context_) ? for_bytea_ : for_text_;
}

ServerBuffer::ServerBuffer(StringInfo string, const ErrorDetails& errors, TextRule text)
    : string_(string), errors_(errors), text_(text) {
  resume();
}

// An error would block the slot for good, since nothing can mend what is already in the WAL.
void ServerBuffer::report_invalid_text() const {
  ereport(WARNING, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
          errmsg("text is not valid in encoding \"%s\"", text_.in_force().encoding_name()),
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
