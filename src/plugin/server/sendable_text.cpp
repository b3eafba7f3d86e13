#include "plugin/server/sendable_text.h"

#include "plugin/server/versions.h"
#include "wal2json/json/utf8.h"

namespace wal2json {
namespace {

// Only an error tells that the server's table lacks a character, such as 0x81 of WIN1252. The
// conversion was looked up when the session began, so this needs no transaction.
bool can_convert(std::string_view text, MemoryContext scratch) {
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  volatile bool converts = true;
  PG_TRY();
  {
    error_context_stack = nullptr;  // nobody will read this error
    pg_server_to_client(text.data(), static_cast<int>(text.size()));
  }
  PG_CATCH();
  {
    if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION) PG_RE_THROW();
    FlushErrorState();
    converts = false;
  }
  PG_END_TRY();
  MemoryContextSwitchTo(caller);
  MemoryContextReset(scratch);
  return converts;
}

// Empty unless `bytes` starts with a valid character.
std::string_view first_character(std::string_view bytes) {
  const auto length = static_cast<size_t>(pg_encoding_mblen(GetDatabaseEncoding(), bytes.data()));
  return bytes.substr(0, valid_text_length(bytes.substr(0, length)));
}

// It goes by pieces, so that text with much damage still takes time in proportion to its length.
size_t convertible_length(std::string_view bytes, MemoryContext scratch) {
  constexpr size_t kPiece = 512;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    CHECK_FOR_INTERRUPTS();
    const std::string_view piece = rest.substr(0, valid_text_length(rest.substr(0, kPiece)));
    if (piece.empty() || !can_convert(piece, scratch)) break;
    rest.remove_prefix(piece.size());
  }
  while (!rest.empty()) {
    const std::string_view character = first_character(rest);
    if (character.empty() || !can_convert(character, scratch)) break;
    rest.remove_prefix(character.size());
  }
  return bytes.size() - rest.size();
}

}  // namespace

SendableText::SendableText(bool must_reach_utf8) : test_(test_for(must_reach_utf8)) {}

// SQL_ASCII is never converted, so its bytes must be UTF-8 already. All of LATIN1 can be converted.
SendableText::Test SendableText::test_for(bool must_reach_utf8) {
  const int own = GetDatabaseEncoding();
  if (own == PG_UTF8 || (must_reach_utf8 && own == PG_SQL_ASCII)) return Test::kUtf8;
  const bool may_fail = must_reach_utf8 && own != PG_LATIN1 && pg_get_client_encoding() == PG_UTF8;
  return may_fail ? Test::kConversion : Test::kOwnEncoding;
}

size_t SendableText::length_in(std::string_view bytes) const {
  if (test_ == Test::kUtf8) return valid_utf8_length(bytes);
  if (test_ == Test::kOwnEncoding) return valid_text_length(bytes);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "wal2json conversion", ALLOCSET_DEFAULT_SIZES);
  const size_t length = convertible_length(bytes, scratch);
  MemoryContextDelete(scratch);
  return length;
}

// A valid character goes whole, or its second byte would be taken for the first of the next one.
size_t SendableText::damaged_length_in(std::string_view bytes) const {
  return test_ == Test::kConversion ? std::max<size_t>(first_character(bytes).size(), 1) : 1;
}

const char* SendableText::encoding_name() const {
  return test_ == Test::kOwnEncoding ? GetDatabaseEncodingName() : "UTF8";
}

bool notices_may_fail() {
  const int own = GetDatabaseEncoding();
  return pg_get_client_encoding() == PG_UTF8 && own != PG_UTF8 && own != PG_LATIN1;
}

const char* name_for_notice(std::string_view name, char mark) {
  char* shown = pnstrdup(name.data(), name.size());
  if (!notices_may_fail()) return shown;
  const SendableText text(true);
  for (size_t done = 0; (done += text.length_in(name.substr(done))) < name.size();) {
    const size_t damaged = text.damaged_length_in(name.substr(done));
    std::fill_n(shown + done, damaged, mark);
    done += damaged;
  }
  return shown;
}

}  // namespace wal2json
