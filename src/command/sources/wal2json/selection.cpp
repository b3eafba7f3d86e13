#include "command/sources/wal2json/selection.h"

#include <ranges>

#include "command/pg/catalog.h"
#include "command/pg/slots.h"
#include "command/sources/common/option_changes.h"
#include "command/sources/wal2json/backlog.h"
#include "command/sources/wal2json/first_version.h"

namespace wal2json::command {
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
  std::set<Oid> reselected;  // by reselected_in_backlog
};

template <typename Map>
std::set<Oid> oids_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

// One change of options, from the checkpoint's to today's.
class OptionChange {
 public:
  OptionChange(SessionContext& session, const Extension& extension, TableNews& news)
      : session_(session),
        sql_(session.sql),
        extension_(extension),
        checkpoint_(session.checkpoint),
        news_(news) {}

  void run(const std::optional<PluginOptions>& earlier, const PluginOptions& today) {
    const bool is_same = checkpoint_.stream.options == today;
    const bool is_empty = checkpoint_.tables.empty() && !checkpoint_.stream.knows_all_tables;
    if ((is_same || is_empty) && checkpoint_.pins.empty() && !withholds_by_name(today.parsed()))
      return;
    const std::set<Oid> locked = locked_tables(sql_);
    now_ = flushed_moment(sql_).position;
    new_ = select(today, !is_same);
    if (!is_same) {
      old_ = earlier ? select_if_valid(*earlier, today) : std::nullopt;
      compare_tables();
      find_departures();
    }
    compare_hashes();
    warn_of_renamed_tables(today);
    adopt_pins(earlier == today ? kNever : 0, locked);
  }

 private:
  Selection select(const PluginOptions& options, bool with_actions) {
    const PluginOptions pinned = session_.pinned(options);
    Selection selection{options.parsed(), extension_.tables(sql_, pinned)};
    for (const SelectedTable& table : selection.tables) {
      selection.leaves[table.sent_as][table.oid] = {table.columns, table.row_filter};
    }
    if (with_actions) add_actions(selection, pinned);
    selection.pins = session_.pin_reports.take();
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

  // The old options may name a publication that has been dropped since. Today's catalog does not
  // show all that they would have called stale on the way here, so the slot is asked too.
  std::optional<Selection> select_if_valid(const PluginOptions& options,
                                           const PluginOptions& today) try {
    Selection selection = select(options, true);
    if (choice_of_tables(options) != choice_of_tables(today)) {
      selection.reselected =
          reselected_in_backlog(session_, session_.pinned(options, checkpoint_.position), now_);
      session_.pin_reports.take();
    }
    return selection;
  } catch (const Error& error) {
    if (error.kind == Error::kTransient) throw;
    session_.pin_reports.take();
    return std::nullopt;
  }

  void compare_tables() {
    adopt_streamed_tables();
    const std::set<Oid> unchanged = unchanged_tables();
    for (const auto& [oid, leaves] : new_.leaves) {
      const auto known = checkpoint_.tables.find(oid);
      if (known != checkpoint_.tables.end()) known->second.gone_at.reset();
      if (unchanged.contains(oid)) continue;
      if (known == checkpoint_.tables.end()) checkpoint_.stream.knows_all_tables = false;
      outdate(oid, kSentDifferently);
    }
  }

  // Formats 1 and 2 leave a new table to the stream, which may not have told of it.
  void adopt_streamed_tables() {
    if (new_.options.format_version >= 3 || !checkpoint_.stream.knows_all_tables) return;
    checkpoint_.stream.has_uncopied_rows |= !old_;
    if (!old_) return;
    for (const auto& [oid, leaves] : old_->leaves) {
      if (checkpoint_.tables.try_emplace(oid).second) news_.streamed.insert(oid);
    }
  }

  std::set<Oid> unchanged_tables() const {
    if (!old_ && !checkpoint_.stream.options) {
      return unchanged_since_first_version(session_.stored, session_.settings, new_.tables);
    }
    if (!old_) return {};
    std::set<Oid> unchanged;
    // Without schema changes, a table can have gone stale with no sign of it.
    const bool may_have_missed =
        new_.options.include_schema_changes && !old_->options.include_schema_changes;
    if (may_have_missed || !treat_rows_alike(old_->options, new_.options)) {
      return unchanged;
    }
    for (const auto& [oid, leaves] : old_->leaves) {
      const auto now = new_.leaves.find(oid);
      const bool is_alike = now != new_.leaves.end() && now->second == leaves;
      if (is_alike && !old_->reselected.contains(oid)) unchanged.insert(oid);
    }
    return unchanged;
  }

  void find_departures() {
    const auto catalog =
        look_up_tables(sql_, oids_of(checkpoint_.tables), new_.options.format_version);
    for (auto& [oid, tracked] : checkpoint_.tables) {
      const auto found = catalog.find(oid);
      const CatalogTable* table = found != catalog.end() ? &found->second : nullptr;
      if (table != nullptr) tracked.name = table->name;
      const bool stays =
          new_.leaves.contains(oid) || (table != nullptr && is_still_a_parent(oid, *table));
      if (!stays) plan_departure(oid, tracked, table);
    }
  }

  // A table that is not selected today may still have changes in the slot, under another name or
  // in a publication. So it goes only when the stream has got to today, unless that is ruled out.
  void plan_departure(Oid oid, TrackedTable& tracked, const CatalogTable* today) {
    const bool may_have_rows = tracked.state.phase == Phase::kLive || tracked.state.is_stale ||
                               news_.streamed.contains(oid);
    if (tracked.sent_name.empty() && may_have_rows && !tracked.name.table.empty()) {
      tracked.sent_name = (today != nullptr ? today->sent_name : tracked.name).json();
    }
    const bool goes_at_once = today != nullptr && today->sent_name.json() == tracked.sent_name &&
                              old_ && old_->leaves.contains(oid) &&
                              !new_.options.filters.publications;
    tracked.gone_at = goes_at_once ? 0 : now_;
    outdate(oid, kNoLongerSelected);
  }

  // The stream also tells of a selected table that is partitioned, but has no rows under its name.
  bool is_still_a_parent(Oid oid, const CatalogTable& table) const {
    const bool goes_as_root = table.is_partition && new_.options.partition_root;
    return table.is_partitioned && !goes_as_root &&
           new_.options.filters.selects_table(table.name.schema, table.name.table) && old_ &&
           !old_->leaves.contains(oid) &&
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
    note_differences(checkpoint_.pins, new_.pins, false);
    if (old_) note_differences(old_->pins, new_.pins, true);
    if (old_) note_differences(new_.pins, old_->pins, true);
    if (changed.empty()) return;
    changed = with_descendants(sql_, changed);
    for (const SelectedTable& table : new_.tables) {
      if (changed.contains(table.oid))
        outdate(table.sent_as, "its hashed columns or the hashing key have changed");
    }
  }

  // This can surprise, as when a table that was filled under a withheld name is swapped in.
  void warn_of_renamed_tables(const PluginOptions& today) const {
    std::set<Oid> pinned;
    const Filters filters = with_pins(today, new_.pins).parsed().filters;
    for (const GivenPin& pin : filters.given_pins()) {
      const std::array<std::string_view, 2> name{pin.schema, pin.table};
      if (pin.column_number == 0 &&
          filters.filtered_tables.matches(name, filters.character_length)) {
        pinned.insert(pin.table_oid);
      }
    }
    for (const auto& [oid, table] : look_up_tables(sql_, pinned, new_.options.format_version)) {
      if (table.is_partition ||
          !new_.options.filters.selects_table(table.name.schema, table.name.table))
        continue;
      warn(fmt::format("table {} stays withheld, since filter-tables matches an earlier name of it",
                       table.name.label()),
           "To have it sent, start once without that entry.");
    }
  }

  // A pin that is not reported belongs to something that was dropped, or to an entry that the user
  // has taken out. In the first case the slot may still have changes that it must withhold.
  // One that new options have brought counts at once, since its table is outdated anyway.
  void adopt_pins(Lsn from, const std::set<Oid>& locked) {
    for (auto& [entry, pin] : checkpoint_.pins) {
      if (!locked.contains(pin.table)) pin.until = pin.until.value_or(now_);
    }
    for (const auto& [entry, pin] : new_.pins) {
      Pin& stored = checkpoint_.pins.try_emplace(entry, Pin{.from = from}).first->second;
      stored = {pin.table, pin.hash_key, stored.from};
    }
  }

  void outdate(Oid oid, const char* cause) {
    if (checkpoint_.tables.contains(oid)) news_.outdated.try_emplace(oid, cause);
  }

  SessionContext& session_;
  Connection& sql_;
  const Extension& extension_;
  Checkpoint& checkpoint_;
  TableNews& news_;
  Lsn now_ = 0;
  Selection new_;
  std::optional<Selection> old_;  // unset if the old options are the same, unknown or invalid
};

// Version 1 did not hear of tables that joined a publication in formats 1 and 2.
void allow_for_first_version(const PluginOptions& today, StreamInfo& stream) {
  if (today.format_version() >= 3 || !today.parsed().filters.publications) return;
  stream.has_uncopied_rows |= stream.knows_all_tables;
  stream.knows_all_tables = false;
}

}  // namespace

std::optional<PluginOptions> earlier_options(const Checkpoint& checkpoint, const Entries& stored,
                                             const SourceSettings& settings,
                                             const PluginOptions& today) {
  if (checkpoint.stream.options) return checkpoint.stream.options;
  return options_of_first_version(stored, settings, today.defaults);
}

void adopt_options(SessionContext& session, TableNews& news) {
  Checkpoint& checkpoint = session.checkpoint;
  StreamInfo& stream = checkpoint.stream;
  const PluginOptions today = with_server_defaults(session.settings.options, session.sql);
  refuse_malformed_exclusions(today);
  const auto earlier = earlier_options(checkpoint, session.stored, session.settings, today);
  adopt_choice_of_changes(checkpoint, today);
  if (!stream.options) allow_for_first_version(today, stream);
  if (session.extension) {
    OptionChange(session, *session.extension, news).run(earlier, today);
  } else if (earlier != today) {
    stream.knows_all_tables = false;
    for (const auto& [oid, tracked] : checkpoint.tables) news.outdated[oid] = kSentDifferently;
  }
  if (!earlier || choice_of_tables(*earlier) != choice_of_tables(today)) {
    stream.reselected_at = read_moment(session.sql).position;
  }
  stream.options = today;
}

}  // namespace wal2json::command
