#pragma once

// The syntax that all lists share: commas, white space, quotes and backslashes. A list is read
// once, from left to right, so the time is linear in its length.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wal2json/filter/name_patterns.h"
#include "wal2json/options/options.h"

namespace wal2json {

inline constexpr size_t kMaxListEntries = 1'000'000;

// Reads a list of entries with commas between them, in one pass. White space around an entry does
// not count, and a backslash takes away the special meaning of the next character. Throws
// OptionError.
class ListReader {
 public:
  // With kAlsoHex, \xe9 in a bare name stands for that byte.
  enum class Escapes : uint8_t { kPlain, kAlsoHex };

  explicit ListReader(const Argument& argument, Escapes escapes = Escapes::kPlain);

  // Moves to the next entry, which the caller then reads with one of the functions below.
  bool next();

  // The entry as written, backslashes included. It is empty between two commas.
  std::string_view word();

  // `parts` names with dots between them, each bare or in double quotes as in SQL. Dots after the
  // last separator belong to the last name. The result is shorter if the entry has too few.
  QualifiedPattern qualified_pattern(size_t parts);

  // These read a part of an entry, if that is what comes next.
  std::optional<uint32_t> positive_number();
  bool take(char mark);

  // One name: as written if it is in double quotes, and in lower case otherwise.
  std::string sql_name();

  // What has been read of the current entry.
  std::string_view entry() const { return text_.substr(start_, position_ - start_); }

  // Says what the current entry's bare names hold that was probably not meant as part of them, such
  // as "a quote". Empty if there is nothing.
  std::string_view stray_mark() const { return stray_mark_; }

  // Whether the current entry's last name took in a dot that had no backslash or quotes.
  bool has_extra_dot() const { return has_extra_dot_; }

  // An error about the current entry: `problem` completes a sentence that starts with it.
  OptionError malformed(std::string_view problem, std::string hint) const;

 private:
  bool at_entry_end(size_t position) const;
  void skip_spaces();
  void finish_entry();
  char escaped_character();
  char hex_byte();
  std::optional<std::string> quoted_name(bool last);
  NamePattern bare_name(bool last);
  void note_stray_mark(bool starts_name);

  const Argument& argument_;
  Escapes escapes_;
  std::string_view text_;
  size_t position_ = 0;
  size_t start_ = 0;
  size_t count_ = 0;
  std::string_view stray_mark_;
  bool has_extra_dot_ = false;
};

}  // namespace wal2json
