#include "reader/stream/first_version.h"

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

bool has_digest(const Entries& stored, const std::string& entry, std::string_view member,
                std::string_view text) {
  const auto found = stored.find(entry);
  return found != stored.end() && json::find(found->second, member) == concat(digest(text));
}

bool is_later_preset(const Format& format, std::string_view name) {
  return format.version < 3 && name != "batch-size" && name != "include-transaction" &&
         name != "pretty-print" && name != "write-in-chunks";
}

bool was_in_digest_of_rows(std::string_view name) {
  return name == "actions" || name == "filter-origins" || name == "only-local" ||
         name == "hash-columns" || name == "max-value-size" || name.ends_with("-as-string");
}

}  // namespace

std::optional<PluginOptions> options_of_first_version(const Entries& stored,
                                                      const Settings& settings,
                                                      const std::string& defaults) {
  PluginOptions then = settings.typed_options;
  PluginOptions today{then.pairs, defaults};
  for (const Preset& preset : settings.format->presets) {
    if (settings.typed_options.has(preset.name)) continue;
    today.pairs.emplace_back(preset.name, preset.value);
    if (!is_later_preset(*settings.format, preset.name)) then.pairs.push_back(today.pairs.back());
  }
  const std::string text = then.text([](std::string_view) { return true; }) + defaults;
  return has_digest(stored, "source", "options", text) ? std::optional(today) : std::nullopt;
}

// The digests say nothing of which partitions went under a root's name.
std::set<Oid> unchanged_since_first_version(const Entries& stored, const Settings& settings,
                                            const std::vector<SelectedTable>& tables) {
  const std::string rows = settings.options.text(was_in_digest_of_rows);
  std::set<Oid> unchanged;
  for (const SelectedTable& table : tables) {
    const std::string entry = concat("table ", table.oid);
    std::string columns;
    for (const std::string& column : table.columns) columns += concat(column.size(), ":", column);
    if (table.oid == table.sent_as && has_digest(stored, entry, "columns", columns) &&
        has_digest(stored, entry, "rows", table.row_filter + rows)) {
      unchanged.insert(table.oid);
    }
  }
  return unchanged;
}

}  // namespace wal2json::reader
