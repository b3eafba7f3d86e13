#pragma once

// The consumer's options, and how they are read. Once parsed they never change. Parsing is the only
// code that uses exceptions, and it calls nothing in the server that can fail.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wal2json/filter/filters.h"
#include "wal2json/filter/snapshots.h"

namespace wal2json {

inline constexpr int kNewestFormat = 3;

// A list made by a program can repeat one mistake in every entry, so only this many are reported.
inline constexpr size_t kMaxWarnings = 100;

// What becomes of an UPDATE or DELETE whose row cannot be identified.
enum class MissingIdentity : uint8_t { kWarn, kError, kEmit };

// Something to tell the user about an option.
struct Notice {
  std::string message;
  std::string detail;
  std::string hint;
  bool from_setting = false;
};

struct OptionError : std::exception {
  // Each stands for an SQLSTATE.
  enum class Kind : uint8_t { kInvalidValue, kInvalidName, kNotSupported, kLimitExceeded };

  OptionError(Kind kind, Notice notice) : kind(kind), notice(std::move(notice)) {}
  const char* what() const noexcept override { return notice.message.c_str(); }

  Kind kind;
  Notice notice;
};

// An entry of a list of tables or columns that has too few names.
struct ShortEntry {
  std::string option;
  PatternSet::Entry entry;
  bool is_of_column;
};

// Of the logical messages that the option mark-rows adds.
inline constexpr std::string_view kMarkPrefix = "wal2json.mark";

// The defaults here are those of format 1. docs/plugin/options.md says what each one means.
struct Options {
  int format_version = 1;

  bool include_xids = false;
  bool include_timestamp = false;
  bool include_lsn = false;
  bool include_origin = false;
  bool include_change_id = false;
  bool include_transaction = true;
  bool include_empty_transaction = true;
  bool include_truncate = false;
  bool include_relations = true;
  bool follows_schema = false;          // what happens to tables is sent; format 3's default
  bool include_schema_changes = false;  // that was asked for; in 1 and 2, as schema-messages

  bool include_schemas = true;
  bool include_types = true;
  bool include_typmod = true;
  bool include_type_oids = false;
  bool include_not_null = false;
  bool include_default = false;
  bool include_column_positions = false;
  bool include_pk = false;
  bool include_domain_data_type = false;
  bool partition_root = false;

  bool numeric_data_types_as_string = false;
  bool big_numbers_as_string = false;
  bool fill_unchanged_toast = false;
  bool include_null_keys = false;
  bool only_changes = false;
  bool utf8_only = false;
  bool mark_rows = false;
  bool include_row_key = false;
  size_t max_value_size = 0;
  MissingIdentity missing_identity = MissingIdentity::kWarn;

  bool pretty_print = false;
  bool write_in_chunks = false;
  size_t batch_size = 0;
  size_t split_size = 0;
  bool stream_changes = false;
  bool two_phase = false;

  bool early_filter = true;
  bool only_local = false;
  Filters filters;
  Snapshots snapshots;

  std::vector<Notice> warnings;
  std::vector<ShortEntry> short_entries;
};

// Whether the copies that pg_repack and pg_squeeze make of a table are sent: only where the output
// must be that of the original wal2json, and they can give nothing away.
bool sends_work_tables(const Options& options);

// An option as the client gave it.
struct Argument {
  std::string name;
  std::optional<std::string> value;
};

// The server's own parsers of values. None of them raises an error.
struct ServerSyntax {
  std::optional<bool> (*boolean)(const char* text);
  std::optional<int> (*integer)(const char* text);
  CharacterLength character_length;

  // For a check, which can say what was meant. Otherwise a short entry is an error.
  bool collects_short_entries = false;
};

// Applies the client's arguments over the defaults in `setting`, the text of wal2json.options.
// Throws OptionError.
Options parse_options(std::span<const Argument> arguments, std::string_view setting,
                      const ServerSyntax& syntax);

}  // namespace wal2json
