#include "command/sources/wal2json/first_version.h"

#include "command/base/json.h"

namespace wal2json::command {
namespace {

bool has_digest(const Entries& stored, const std::string& entry, std::string_view member,
                std::string_view text) {
  const auto found = stored.find(entry);
  return found != stored.end() && json::find(found->second, member) == fmt::to_string(digest(text));
}

bool is_later_preset(int format_version, std::string_view name) {
  return format_version < 3 &&
         (name == "missing-identity" || name == "fill-unchanged-toast" ||
          name == "include-null-keys" || name == "include-truncate" || name == "schema-messages");
}

bool is_any(std::string_view) {
  return true;
}

bool was_in_digest_of_rows(std::string_view name) {
  return name == "actions" || name == "filter-origins" || name == "only-local" ||
         name == "hash-columns" || name == "max-value-size" || name.ends_with("-as-string");
}

}  // namespace

std::optional<PluginOptions> options_of_first_version(const Entries& stored,
                                                      const SourceSettings& settings,
                                                      const std::string& defaults) {
  PluginOptions then = settings.typed_options;
  PluginOptions today{then.pairs, defaults};
  for (const auto& preset : settings.options.pairs) {
    if (settings.typed_options.has(preset.first)) continue;
    today.pairs.push_back(preset);
    if (!is_later_preset(today.format_version(), preset.first)) then.pairs.push_back(preset);
  }
  if (has_digest(stored, "source", "options", then.text(is_any) + defaults)) return today;
  // The user may have turned the new presets off.
  std::erase_if(then.pairs, [&](const auto& pair) {
    return is_later_preset(today.format_version(), pair.first);
  });
  if (has_digest(stored, "source", "options", then.text(is_any) + defaults)) return today;
  return std::nullopt;
}

// The digests say nothing of which partitions went under a root's name, which a publication can
// change. Format 3 also tracked roots that had no rows, but gave only copied ones a shape.
std::set<Oid> unchanged_since_first_version(const Entries& stored, const SourceSettings& settings,
                                            const std::vector<SelectedTable>& tables) {
  const std::string rows = settings.options.text(was_in_digest_of_rows);
  std::set<Oid> unchanged;
  for (const SelectedTable& table : tables) {
    const std::string entry = fmt::format("table {}", table.sent_as);
    const bool had_rows = settings.options.format_version() < 3 ||
                          (stored.contains(entry) && json::find(stored.at(entry), "shape") != "0");
    if (!table.is_whole() && (settings.options.has("publication-names") || !had_rows)) continue;
    std::string columns;
    for (const std::string& column : table.columns)
      columns += fmt::format("{}:{}", column.size(), column);
    if (has_digest(stored, entry, "columns", columns) &&
        has_digest(stored, entry, "rows", table.row_filter + rows)) {
      unchanged.insert(table.sent_as);
    }
  }
  return unchanged;
}

}  // namespace wal2json::command
