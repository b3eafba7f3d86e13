#include "wal2json/format/formats.h"

#include "wal2json/format/format1.h"
#include "wal2json/format/format2.h"
#include "wal2json/format/format3.h"

namespace wal2json {
namespace {

// Formats 1 and 2 give the same options slightly different meanings, which are the arguments.
FormatTraits original_traits(const Options& options, TypeNaming without_modifier,
                             DomainUnwrapping unwrapping) {
  FormatTraits traits{.shows_defaults = options.include_default,
                      .shows_timestamps = options.include_timestamp,
                      .follows_schema = options.follows_schema,
                      .sends_schema_in_full = options.include_schema_changes,
                      .has_schema_messages = options.include_schema_changes,
                      .warns_by_table_alone = options.format_version == 1,
                      .needs_documents = options.format_version == 1};
  if (options.include_types) {
    traits.type_naming = options.include_typmod ? TypeNaming::kUnquoted : without_modifier;
    if (options.include_domain_data_type) traits.domain_unwrapping = unwrapping;
  }
  return traits;
}

FormatTraits format3_traits(const Options& options) {
  return {.type_naming = options.include_relations ? TypeNaming::kExact : TypeNaming::kNone,
          .shows_defaults = options.include_relations,
          .shows_missing_values = options.include_relations,
          .shows_timestamps = true,
          .lists_changed_columns = true,
          .omits_values = true,
          .follows_schema = options.follows_schema,
          .sends_schema_in_full = options.include_schema_changes,
          .lists_deferrable_keys = true,
          .root_describes_partitions = true,
          .nests_values = true,
          .fixes_settings = true,
          .follows_client_encoding = true,
          .supports_two_phase = true,
          .marks_snapshots = true};
}

}  // namespace

FormatTraits traits_of(const Options& options) {
  switch (options.format_version) {
    case 1: return original_traits(options, TypeNaming::kInternal, DomainUnwrapping::kNameAndValue);
    case 2: return original_traits(options, TypeNaming::kWithoutModifier, DomainUnwrapping::kName);
    default: return format3_traits(options);
  }
}

Emitter& make_emitter(const Options& options, Sink& sink, Buffer& scratch, Arena& arena) {
  switch (options.format_version) {
    case 1: return arena.make<Format1>(options, sink, scratch);
    case 2: return arena.make<Format2>(options, sink, scratch);
    default: return arena.make<Format3>(options, sink, scratch);
  }
}

}  // namespace wal2json
