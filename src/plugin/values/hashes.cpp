#include "plugin/values/hashes.h"

#include "wal2json/format/fields.h"

namespace wal2json {
namespace {

// The function behind SQL's sha256() is the one way to the server's own that every major has. It
// takes a bytea, so the message is written behind room for that header.
Buffer& start_message(Buffer& scratch, std::string_view first_bytes) {
  scratch.clear();
  scratch.advance_to(scratch.reserve(VARHDRSZ) + VARHDRSZ);
  scratch.put(first_bytes);
  return scratch;
}

std::string_view sha256_of_message(Buffer& scratch) {
  SET_VARSIZE(scratch.data(), scratch.size());
  return bytes_of(DirectFunctionCall1(sha256_bytea, PointerGetDatum(scratch.data())));
}

// Text that has no form in UTF-8 stays as it is. The server's error would quote it, and would come
// again on every attempt.
void convert_to_utf8(Buffer& text, size_t start, Oid conversion) {
  const std::string_view own = text.view().substr(start);
  auto* converted = static_cast<char*>(
      MemoryContextAllocHuge(CurrentMemoryContext, own.size() * MAX_CONVERSION_GROWTH + 1));
  MemoryContext memory = CurrentMemoryContext;
  PG_TRY();
  {
    // Majors before 14 do not look at the last argument.
    OidFunctionCall6(conversion, Int32GetDatum(GetDatabaseEncoding()), Int32GetDatum(PG_UTF8),
                     CStringGetDatum(own.data()), CStringGetDatum(converted),
                     Int32GetDatum(own.size()), BoolGetDatum(false));
    text.truncate(start);
    text.put(converted);
  }
  PG_CATCH();
  {
    if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION) PG_RE_THROW();
    MemoryContextSwitchTo(memory);
    FlushErrorState();
  }
  PG_END_TRY();
}

}  // namespace

class Hasher::Writer final : public ValueWriter {
 public:
  Writer(const Hasher& hasher, const TextForm& form)
      : hasher_(hasher),
        form_(form),
        conversion_(FindDefaultConversionProc(GetDatabaseEncoding(), PG_UTF8)) {}

  void write(Buffer& out, Value value) const override {
    Buffer& message = hasher_.start();
    const size_t start = message.size();
    form_.put_text(message, value);
    if (OidIsValid(conversion_)) convert_to_utf8(message, start, conversion_);
    put_hex_string(out, hasher_.finish());
  }

 private:
  const Hasher& hasher_;
  const TextForm& form_;
  Oid conversion_;  // there is none from UTF8 or SQL_ASCII
};

// RFC 2104. It cannot be done sooner: the server's SHA-256 needs a transaction, and a walsender has
// none when it starts.
void Hasher::prepare_key() {
  Buffer& scratch = environment_.scratch;
  inner_pad_ = {};
  std::ranges::copy(
      key_.size() > inner_pad_.size() ? sha256_of_message(start_message(scratch, key_)) : key_,
      inner_pad_.begin());
  outer_pad_ = inner_pad_;
  for (char& byte : inner_pad_) byte ^= 0x36;
  for (char& byte : outer_pad_) byte ^= 0x5c;

  // No value's text has a NUL.
  constexpr size_t kFingerprintBytes = 8;
  start().put('\0');
  const std::string_view digest = finish();
  scratch.clear();
  put_hex(scratch, digest.substr(0, kFingerprintBytes));
  fingerprint_ = arena_.copy(scratch.view());
}

const ValueWriter& Hasher::writer_for(Oid type, ContextArena& arena, Dependencies& dependencies) {
  if (fingerprint_.empty()) prepare_key();
  const ValueWriter* writer = nullptr;
  settings_.apply_to([&] {
    writer = &arena.make<Writer>(*this, TextForms(environment_, arena, dependencies).fastest(type));
  });
  return *writer;
}

Buffer& Hasher::start() const {
  return start_message(environment_.scratch, {inner_pad_.data(), inner_pad_.size()});
}

std::string_view Hasher::finish() const {
  Buffer& scratch = environment_.scratch;
  const std::string_view inner = sha256_of_message(scratch);
  start_message(scratch, {outer_pad_.data(), outer_pad_.size()}).put(inner);
  return sha256_of_message(scratch);
}

}  // namespace wal2json
