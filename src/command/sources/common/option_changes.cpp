#include "command/sources/common/option_changes.h"

#include <tuple>

#include "command/base/error.h"

namespace wal2json::command {
namespace {

auto treatment_of_rows(const Options& options) {
  return std::tuple(options.filters.filtered_origins, options.only_local, options.max_value_size,
                    options.big_numbers_as_string, options.numeric_data_types_as_string,
                    options.include_domain_data_type, options.include_schemas,
                    options.missing_identity == MissingIdentity::kWarn,
                    options.fill_unchanged_toast, options.include_null_keys,
                    options.include_truncate);
}

// The options that decide how many records a transaction has for a table that is sent.
uint64_t choice_of_changes(const PluginOptions& options) {
  std::string text = options.text([](std::string_view name) {
    return name == "actions" || name == "publication-names" || name == "partition-root" ||
           name == "include-schema-changes" || name == "missing-identity" ||
           name == "only-changes" || name.ends_with("-msg-prefixes");
  });
  if (options.is_on("only-changes")) {
    text += options.text([](std::string_view name) { return name.ends_with("-columns"); });
  }
  return digest(text + options.defaults);
}

}  // namespace

bool treat_rows_alike(const Options& one, const Options& other) {
  return treatment_of_rows(one) == treatment_of_rows(other);
}

void adopt_choice_of_changes(Checkpoint& checkpoint, const PluginOptions& today) {
  const uint64_t choice = choice_of_changes(today);
  if (!checkpoint.partly_stored.empty() && checkpoint.stream.choice_of_changes != choice) {
    throw Error(Error::kPermanent,
                "the destination holds part of a transaction that was read with other options",
                "Start it once more with the earlier options and wal2json.options. Until then only "
                "max-value-size and the lists of tables and columns can change.");
  }
  checkpoint.stream.choice_of_changes = choice;
}

}  // namespace wal2json::command
