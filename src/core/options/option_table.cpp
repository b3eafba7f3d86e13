#include "wal2json/options/option_table.h"

#include <array>

#include "wal2json/options/list_parsers.h"
#include "wal2json/options/value_parsers.h"

namespace wal2json {
namespace {

template <bool Options::*kField>
void flag(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  options.*kField = parse_boolean(argument, syntax);
}

void table_guard(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  options.filters.guards_filtered_tables = parse_boolean(argument, syntax);
}

void schema_changes(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  options.follows_schema = options.include_schema_changes = parse_boolean(argument, syntax);
}

template <size_t Options::*kField>
void size(Options& options, const Argument& argument, const ServerSyntax&) {
  options.*kField = parse_size(argument);
}

// The original's lists that add up start afresh when they are given with no value.
template <typename List>
void clear_if_no_value(List& list, const Argument& argument) {
  if (!argument.value) list = {};
}

template <StringSet Filters::*kField>
void prefixes(Options& options, const Argument& argument, const ServerSyntax&) {
  clear_if_no_value(options.filters.*kField, argument);
  add_prefixes(options.filters.*kField, argument);
}

// The format is chosen before any option applies, since the defaults depend on it.
void format_version(Options&, const Argument& argument, const ServerSyntax& syntax) {
  parse_format_version(argument, syntax);
}

void missing_identity(Options& options, const Argument& argument, const ServerSyntax&) {
  options.missing_identity = parse_missing_identity(argument);
}

void actions(Options& options, const Argument& argument, const ServerSyntax&) {
  if (argument.value) options.filters.actions = parse_actions(argument);
}

void added_tables(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  add_tables(options.filters.added_tables.emplace(), options, argument, syntax);
}

void filtered_tables(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  clear_if_no_value(options.filters.filtered_tables, argument);
  add_tables(options.filters.filtered_tables, options, argument, syntax);
}

template <PatternSet Filters::*kField>
void concealed_columns(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  PatternSet& list = options.filters.*kField;
  const size_t earlier = list.entries().size();
  add_columns(list, options, argument, syntax);
  for (const auto& [text, pattern] : list.entries().subspan(earlier)) {
    if (pattern[0].is_any() && pattern[1].is_any()) continue;  // no rename takes a table out
    options.filters.tables_with_concealed_columns.add({text, {pattern[0], pattern[1]}});
  }
}

void added_columns(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  Filters& filters = options.filters;
  const size_t earlier = filters.added_columns.entries().size();
  add_columns(filters.added_columns, options, argument, syntax);
  for (const PatternSet::Entry& entry : filters.added_columns.entries().subspan(earlier)) {
    filters.tables_with_added_columns.add({entry.text, {entry.pattern[0], entry.pattern[1]}});
  }
}

void pins(Options& options, const Argument& argument, const ServerSyntax&) {
  if (!options.filters.pins) options.filters.pins.emplace();
  add_pins(*options.filters.pins, argument);
}

void filtered_origins(Options& options, const Argument& argument, const ServerSyntax&) {
  clear_if_no_value(options.filters.filtered_origins, argument);
  add_origins(options.filters, argument, options.warnings);
}

void publications(Options& options, const Argument& argument, const ServerSyntax&) {
  options.filters.publications = parse_publications(argument);
}

void snapshots(Options& options, const Argument& argument, const ServerSyntax&) {
  add_snapshots(options.snapshots, argument);
}

void deprecated(Options&, const Argument& argument, const ServerSyntax&) {
  throw OptionError(OptionError::Kind::kInvalidName,
                    {.message = "parameter " + in_quotes(argument.name) + " was deprecated",
                     .hint = "Use \"fill-unchanged-toast\" with REPLICA IDENTITY FULL."});
}

constexpr std::string_view kInRelationRecords =
    "Leave it out: format 3 describes each table's columns and keys in its R records.";
constexpr std::string_view kNeedsFormat3 = "Use \"format-version\" 3.";

// Formats 1 and 2 accept all of each other's original options, and ignore those they do not use.
constexpr auto kOptions = std::to_array<OptionSpec>({
    {"format-version", format_version, kAllFormats},

    {"include-xids", flag<&Options::include_xids>, kAllFormats},
    {"include-timestamp", flag<&Options::include_timestamp>, kAllFormats},
    {"include-lsn", flag<&Options::include_lsn>, kAllFormats},
    {"include-origin", flag<&Options::include_origin>, kAllFormats},
    {"include-change-id", flag<&Options::include_change_id>, kFormats2And3,
     "Use \"format-version\" 2 or 3."},
    {"include-empty-transaction", flag<&Options::include_empty_transaction>, kAllFormats},
    {"include-transaction", flag<&Options::include_transaction>, kFormats1And2,
     "Format 3 always sends B and C records. \"include-empty-transaction\" decides whether it "
     "does so for transactions without changes."},
    {"include-truncate", flag<&Options::include_truncate>, kFormat1,
     "This format sends TRUNCATE already. Use \"actions\" to leave it out."},
    {"include-relations", flag<&Options::include_relations>, kFormat3, kNeedsFormat3},
    {"include-schema-changes", schema_changes, kFormat3,
     "Use \"format-version\" 3, or \"schema-messages\"."},
    {"schema-messages", schema_changes, kFormats1And2, "Use \"include-schema-changes\"."},

    {"include-schemas", flag<&Options::include_schemas>, kFormats1And2,
     "Leave it out: format 3 always names the schema."},
    {"include-types", flag<&Options::include_types>, kFormats1And2,
     "Format 3 names types in its R records. Use \"include-relations\" to leave those out."},
    {"include-typmod", flag<&Options::include_typmod>, kFormats1And2, kInRelationRecords},
    {"include-type-oids", flag<&Options::include_type_oids>, kFormats1And2, kInRelationRecords},
    {"include-not-null", flag<&Options::include_not_null>, kFormats1And2, kInRelationRecords},
    {"include-default", flag<&Options::include_default>, kFormats1And2, kInRelationRecords},
    {"include-column-positions", flag<&Options::include_column_positions>, kFormats1And2,
     kInRelationRecords},
    {"include-pk", flag<&Options::include_pk>, kFormats1And2, kInRelationRecords},
    {"include-domain-data-type", flag<&Options::include_domain_data_type>, kFormats1And2,
     "Leave it out: format 3 writes a domain's values as its base type, and names the domain in "
     "its R records."},
    {"partition-root", flag<&Options::partition_root>, kAllFormats},

    {"numeric-data-types-as-string", flag<&Options::numeric_data_types_as_string>, kFormats1And2,
     "Use \"big-numbers-as-string\"."},
    {"big-numbers-as-string", flag<&Options::big_numbers_as_string>, kFormat3,
     "Use \"numeric-data-types-as-string\"."},
    {"include-unchanged-toast", deprecated, kAllFormats},
    {"fill-unchanged-toast", flag<&Options::fill_unchanged_toast>, kFormats1And2,
     "Leave it out: format 3 always takes unchanged values from the old row where it can."},
    {"include-null-keys", flag<&Options::include_null_keys>, kFormat1,
     "Leave it out: this format always keeps the NULL columns of an old row."},
    {"missing-identity", missing_identity, kAllFormats},
    {"only-changes", flag<&Options::only_changes>, kFormat3, kNeedsFormat3},
    {"max-value-size", size<&Options::max_value_size>, kFormat3, kNeedsFormat3},
    {"mark-rows", flag<&Options::mark_rows>, kAllFormats},
    {"include-row-key", flag<&Options::include_row_key>, kFormat3, kNeedsFormat3},
    {"utf8-only", flag<&Options::utf8_only>, kAllFormats},

    {"pretty-print", flag<&Options::pretty_print>, kFormats1And2,
     "Format 3 writes each record on one line. Use a tool such as jq to indent it."},
    {"write-in-chunks", flag<&Options::write_in_chunks>, kFormats1And2,
     "Format 3 sends a message for each record. Use \"batch-size\" to join them."},
    {"batch-size", size<&Options::batch_size>, kFormats2And3,
     "Use \"format-version\" 2 or 3, or \"split-size\" to bound the size of a document."},
    {"split-size", size<&Options::split_size>, kFormat1,
     "This format sends a message for each record. Use \"batch-size\" to join them."},
    {"stream-changes", flag<&Options::stream_changes>, kFormat3, kNeedsFormat3},
    {"two-phase", flag<&Options::two_phase>, kFormat3, kNeedsFormat3},

    {"actions", actions, kAllFormats},
    {"add-tables", added_tables, kAllFormats},
    {"filter-tables", filtered_tables, kAllFormats},
    {"early-filter", flag<&Options::early_filter>, kAllFormats},
    {"filter-columns", concealed_columns<&Filters::filtered_columns>, kAllFormats},
    {"add-columns", added_columns, kAllFormats},
    {"hash-columns", concealed_columns<&Filters::hashed_columns>, kAllFormats},
    {"withheld-names", pins, kAllFormats},
    {"guard-filtered-tables", table_guard, kAllFormats},
    {"publication-names", publications, kAllFormats},
    {"add-msg-prefixes", prefixes<&Filters::added_prefixes>, kAllFormats},
    {"filter-msg-prefixes", prefixes<&Filters::filtered_prefixes>, kAllFormats},
    {"filter-origins", filtered_origins, kAllFormats},
    {"only-local", flag<&Options::only_local>, kAllFormats},
    {"after-snapshot", snapshots, kAllFormats},
});

}  // namespace

std::span<const OptionSpec> option_table() {
  return kOptions;
}

}  // namespace wal2json
