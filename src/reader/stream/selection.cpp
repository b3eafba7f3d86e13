#include "reader/stream/selection.h"

#include <ranges>
#include <tuple>

#include "reader/server/slots.h"
#include "reader/stream/first_version.h"

namespace wal2json::reader {
namespace {

// What is sent of one table that holds rows.
struct Leaf {
  std::vector<std::string> columns;
  std::string row_filter;
  std::string actions;

  bool operator==(const Leaf&) const = default;
};

// What a set of options makes of today's catalog.
struct Selection {
  Options options;
  std::vector<SelectedTable> tables;
  std::map<Oid, std::map<Oid, Leaf>> leaves;  // by the table that they are sent as
  Pins pins;
};

// What decides, for all tables alike, which changes are sent and how their values are written.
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

template <typename Map>
std::set<Oid> oids_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

// One change of options, from the state's to today's.
class Adoption {
 public:
  Adoption(const Settings& settings, Connection& sql, const Extension& extension, Writer& writer)
      : settings_(settings),
        sql_(sql),
        extension_(extension),
        writer_(writer),
        ledger_(writer.ledger()) {}

  void run(const std::optional<PluginOptions>& earlier, const PluginOptions& today) {
    const bool is_same = ledger_.source.options == today;
    const bool is_empty = ledger_.tables.empty() && !ledger_.source.knows_all_tables;
    if ((is_same || is_empty) && ledger_.pins.empty() && !withholds_by_name(today.parsed())) return;
    now_ = flushed_moment(sql_).position;
    new_ = select(today, !is_same);
    if (!is_same) {
      old_ = earlier ? select_if_valid(*earlier) : std::nullopt;
      compare_tables();
      find_departures();
    }
    compare_hashes();
    adopt_pins();
    report_outdated_copies();
  }

 private:
  Selection select(const PluginOptions& options, bool with_actions) {
    const PluginOptions pinned = with_pins(options, ledger_);
    Selection selection{options.parsed(), extension_.tables(sql_, pinned)};
    for (const SelectedTable& table : selection.tables) {
      selection.leaves[table.sent_as][table.oid] = {table.columns, table.row_filter};
    }
    if (with_actions) add_actions(selection, pinned);
    selection.pins = writer_.pin_reports().take();
    return selection;
  }

  // A publication has actions of its own, so with one the tables are listed for each action.
  void add_actions(Selection& selection, const PluginOptions& options) {
    const Filters& filters = selection.options.filters;
    for (size_t index = 0; index < kActionNames.size(); ++index) {
      if (!filters.actions.contains(static_cast<wal2json::Action>(index))) continue;
      const std::string_view action = kActionNames[index];
      const std::vector<SelectedTable> published =
          filters.publications ? extension_.tables(sql_, options.with("actions", action))
                               : selection.tables;
      for (const SelectedTable& table : published) {
        selection.leaves[table.sent_as][table.oid].actions += action;
      }
    }
  }

  // The old options may name a publication that has been dropped since.
  std::optional<Selection> select_if_valid(const PluginOptions& options) try {
    return select(options, true);
  } catch (const Fault& fault) {
    if (fault.kind == Fault::kPassing) throw;
    writer_.pin_reports().take();
    return std::nullopt;
  }

  void compare_tables() {
    if (old_) adopt_streamed_tables();
    const std::set<Oid> unchanged = unchanged_tables();
    for (const auto& [oid, leaves] : new_.leaves) {
      const auto known = ledger_.tables.find(oid);
      if (known != ledger_.tables.end()) known->second.gone_at.reset();
      if (unchanged.contains(oid)) continue;
      if (known == ledger_.tables.end()) ledger_.source.knows_all_tables = false;
      mark_stale(oid);
    }
  }

  // Formats 1 and 2 leave a new table to the stream, which may not have told of it.
  void adopt_streamed_tables() {
    if (settings_.format->version >= 3 || !ledger_.source.knows_all_tables) return;
    for (const auto& [oid, leaves] : old_->leaves) {
      ledger_.tables.try_emplace(oid, KnownTable{.status = KnownTable::Status::kHeld});
    }
  }

  std::set<Oid> unchanged_tables() const {
    if (!old_ && !ledger_.source.options) {
      return unchanged_since_first_version(writer_.recovered_entries(), settings_, new_.tables);
    }
    if (!old_) return {};
    std::set<Oid> unchanged;
    // Without schema changes, a table can have gone stale with no sign of it.
    const bool may_have_missed =
        new_.options.include_schema_changes && !old_->options.include_schema_changes;
    if (may_have_missed || treatment_of_rows(old_->options) != treatment_of_rows(new_.options)) {
      return unchanged;
    }
    for (const auto& [oid, leaves] : old_->leaves) {
      const auto now = new_.leaves.find(oid);
      if (now != new_.leaves.end() && now->second == leaves) unchanged.insert(oid);
    }
    return unchanged;
  }

  // A table that is not selected today may still have changes in the slot, under another name or
  // in a publication. So it goes only when the stream has got to today, unless that is ruled out.
  void find_departures() {
    const auto catalog = look_up_tables(sql_, oids_of(ledger_.tables), settings_.format->version);
    for (auto& [oid, known] : ledger_.tables) {
      const auto found = catalog.find(oid);
      const CatalogTable* table = found != catalog.end() ? &found->second : nullptr;
      const bool needs_name = known.name.empty() && !writer_.destination().traits.has_topics;
      if (table != nullptr && needs_name) known.name = table->fields();
      if (new_.leaves.contains(oid) || (table != nullptr && is_still_a_parent(oid, *table)))
        continue;
      const bool goes_at_once = table != nullptr && table->fields() == known.name && old_ &&
                                old_->leaves.contains(oid) && !new_.options.filters.publications;
      known.mark_stale();
      known.gone_at = goes_at_once ? 0 : now_;
    }
  }

  // The stream also tells of a selected table that is partitioned, but has no rows under its name.
  bool is_still_a_parent(Oid oid, const CatalogTable& table) const {
    return table.is_partitioned && new_.options.filters.selects_table(table.schema, table.name) &&
           old_ && !old_->leaves.contains(oid) &&
           old_->options.filters.publications == new_.options.filters.publications &&
           old_->options.partition_root == new_.options.partition_root;
  }

  // The old options are listed with today's key, so only the stored pins show a new key.
  void compare_hashes() {
    std::set<Oid> changed;
    const auto note_differences = [&](const auto& pins, const Pins& others, bool must_be_there) {
      for (const auto& [entry, pin] : pins) {
        const auto other = others.find(entry);
        if (other == others.end() && !must_be_there) continue;
        if (pin.hash_key != (other != others.end() ? other->second.hash_key : "")) {
          changed.insert(pin.table);
        }
      }
    };
    note_differences(ledger_.pins, new_.pins, false);
    if (old_) note_differences(old_->pins, new_.pins, true);
    if (old_) note_differences(new_.pins, old_->pins, true);
    if (changed.empty()) return;
    changed = with_descendants(sql_, changed);
    for (const SelectedTable& table : new_.tables) {
      if (changed.contains(table.oid)) mark_stale(table.sent_as);
    }
  }

  // A pin that is not reported belongs to something that was dropped, or to an entry that the user
  // has taken out. In the first case the slot may still have changes that it must withhold.
  void adopt_pins() {
    for (auto& [entry, pin] : ledger_.pins) pin.until = pin.until.value_or(now_);
    for (const auto& [entry, pin] : new_.pins) ledger_.pins[entry] = {pin};
  }

  void mark_stale(Oid oid) {
    const auto known = ledger_.tables.find(oid);
    if (known == ledger_.tables.end()) return;
    outdated_ += known->second.status == KnownTable::Status::kHeld;
    known->second.mark_stale();
  }

  void report_outdated_copies() const {
    if (outdated_ == 0) return;
    const std::string news = concat("the options or the hashing key have changed what is sent of ",
                                    outdated_, outdated_ == 1 ? " table" : " tables");
    if (settings_.takes_snapshots) return inform(news);
    warn(news, "With --snapshot those are copied again.");
  }

  const Settings& settings_;
  Connection& sql_;
  const Extension& extension_;
  Writer& writer_;
  Ledger& ledger_;
  Lsn now_ = 0;
  size_t outdated_ = 0;
  Selection new_;
  std::optional<Selection> old_;  // unset if the old options are the same, unknown or invalid
};

// Version 1 did not hear of tables that joined a publication in formats 1 and 2.
void allow_for_first_version(const Settings& settings, const PluginOptions& today, Source& source) {
  if (settings.format->version >= 3 || !today.parsed().filters.publications) return;
  source.has_stray_rows |= source.knows_all_tables;
  source.knows_all_tables = false;
}

}  // namespace

PluginOptions options_of_today(const Settings& settings, Connection& sql) {
  return {settings.options.pairs, read_server_defaults(sql)};
}

std::optional<PluginOptions> earlier_options(const Entries& stored, const Settings& settings,
                                             const PluginOptions& today) {
  std::optional<PluginOptions> options = read_state(stored).ledger.source.options;
  return options ? options : options_of_first_version(stored, settings, today.defaults);
}

// Formats 1 and 2 also take the option as a sign to leave out the work tables of pg_repack.
PluginOptions with_pins(const PluginOptions& options, const Ledger& ledger) {
  const Options parsed = options.parsed();
  if (parsed.format_version >= 3 && !withholds_by_name(parsed)) return options;
  std::string entries;
  for (const auto& [entry, pin] : ledger.pins) add_item(entries, entry);
  return options.with("withheld-names", entries);
}

void adopt_options(const Settings& settings, Connection& sql,
                   const std::optional<Extension>& extension, Writer& writer) {
  const PluginOptions today = options_of_today(settings, sql);
  const auto earlier = earlier_options(writer.recovered_entries(), settings, today);
  Ledger& ledger = writer.ledger();
  const uint64_t choice = choice_of_changes(today);
  if (!writer.state().partly_held.empty() && ledger.source.choice_of_changes != choice) {
    throw Fault(Fault::kLasting,
                "the destination holds part of a transaction that was read with other options",
                "Start it once more with the earlier options and wal2json.options. Until then only "
                "max-value-size and the lists of tables and columns can change.");
  }
  if (!ledger.source.options) allow_for_first_version(settings, today, ledger.source);
  if (extension) {
    Adoption(settings, sql, *extension, writer).run(earlier, today);
  } else if (earlier != today) {
    ledger.source.knows_all_tables = false;
    for (auto& [oid, known] : ledger.tables) known.mark_stale();
  }
  ledger.source.options = today;
  ledger.source.choice_of_changes = choice;
  writer.write_departures(writer.state().position);
}

}  // namespace wal2json::reader
