// The part of wal2json_check that finds the entries of lists which do not do what they seem to.

#include "plugin/server/server.h"

#include "plugin/functions/checks.h"
#include "plugin/functions/nearest_name.h"
#include "plugin/functions/relations.h"
#include "plugin/plan/column_entries.h"
#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

using Entry = PatternSet::Entry;

struct KnownRelation {
  Candidate own;
  bool is_decoded;
  bool is_partitioned;
  Candidate sent_as;              // if it is decoded
  std::span<const Oid> ancestry;  // likewise
};

// What an entry of a list of tables matches.
struct TableMatch {
  bool has_effect = false;
  const KnownRelation* unsent_namesake = nullptr;  // has that name, but no rows are sent under it
};

// A wildcard may well be meant for what is yet to be made.
Severity severity_of(const Entry& entry) {
  return std::ranges::all_of(entry.pattern, &NamePattern::is_literal) ? Severity::kError
                                                                      : Severity::kWarning;
}

class EntryCheck {
 public:
  EntryCheck(Findings& findings, Preview& preview)
      : findings_(findings), filters_(preview.options().filters) {
    const auto oids = read_user_relations();
    const auto relations = temporary_array<KnownRelation>(oids.size());
    const auto candidates = temporary_array<Candidate>(oids.size());
    size_t count = 0;
    size_t decoded = 0;
    for_each_relation(oids, [&](Relation relation) {
      const KnownRelation& known = relations[count++] = describe(relation, preview);
      if (known.is_decoded) candidates[decoded++] = known.own;
    });
    relations_ = relations.first(count);
    candidates_ = candidates.first(decoded);
  }

  void check_short(const ShortEntry& short_entry) {
    const bool of_column = short_entry.is_of_column;
    report(Severity::kError, short_entry.option.c_str(), short_entry.entry,
           of_column ? "is not of the form schema.table.column" : "has no schema",
           suggestion(short_entry.entry, of_column));
  }

  void check_tables(const char* option, const PatternSet& list, Severity worst) {
    const auto reaches = matches_of(list);
    for (size_t place = 0; place < reaches.size(); ++place) {
      const Entry& entry = list.entries()[place];
      const Severity severity = std::min(worst, severity_of(entry));
      if (reaches[place].has_effect) continue;
      if (const KnownRelation* relation = reaches[place].unsent_namesake) {
        report_in_vain(severity, option, entry, *relation);
      } else {
        report_unmatched(severity, option, entry, false);
      }
    }
  }

  void check_columns(const char* option, const PatternSet& list) {
    const auto reaches = match_entries(filters_, list);
    for (size_t place = 0; place < reaches.size(); ++place) {
      const Entry& entry = list.entries()[place];
      if (!reaches[place].matches) {
        report_unmatched(severity_of(entry), option, entry, true);
      } else if (const Oid relative = reaches[place].uncovered_relative) {
        const char* name = quoted_name(relative);
        report(Severity::kWarning, option, entry,
               psprintf("does not cover %s, which is sent with that column", name),
               psprintf("Add an entry for %s, or put it in \"filter-tables\".", name));
      }
    }
  }

 private:
  static KnownRelation describe(Relation relation, Preview& preview) {
    const Oid oid = RelationGetRelid(relation);
    KnownRelation known{.own = {oid, name_of_table(relation)},
                        .is_decoded = is_decoded_table(oid),
                        .is_partitioned = is_partitioned(relation)};
    if (!known.is_decoded) return known;
    const Selection selection = preview.selection_of(relation);
    known.sent_as = {selection.sent_as, selection.sent_name};
    known.ancestry = read_ancestry(relation);
    return known;
  }

  // An entry for a partitioned table has an effect, on TRUNCATE, if its leaves are listed too. So
  // has an entry that still withholds a renamed table through a pin.
  std::span<const TableMatch> matches_of(const PatternSet& list) const {
    const auto reaches = temporary_array<TableMatch>(list.entries().size());
    const auto for_each_match = [&](const TableName& name, auto note) {
      list.any_match(std::array{name.schema, name.table}, filters_.character_length,
                     [&](size_t place) {
                       note(reaches[place]);
                       return false;
                     });
    };
    const auto unlisted_roots = parents_of_unlisted_leaves(list);
    for (const KnownRelation& relation : relations_) {
      CHECK_FOR_INTERRUPTS();
      for_each_match(relation.own.name,
                     [&](TableMatch& reach) { reach.unsent_namesake = &relation; });
      if (relation.is_decoded && unlisted_roots.find(relation.own.table) == nullptr) {
        for_each_match(relation.sent_as.name, [](TableMatch& reach) { reach.has_effect = true; });
      }
    }
    for (const GivenPin& pin : filters_.given_pins()) {
      if (&list != &filters_.filtered_tables || pin.column_number != 0) continue;
      for_each_match({pin.schema, pin.table}, [](TableMatch& reach) { reach.has_effect = true; });
    }
    return reaches;
  }

  OidSet parents_of_unlisted_leaves(const PatternSet& list) const {
    OidSet parents(CurrentMemoryContext);
    for (const KnownRelation& leaf : relations_) {
      const std::array name{leaf.sent_as.name.schema, leaf.sent_as.name.table};
      if (!leaf.is_decoded || leaf.is_partitioned || list.matches(name, filters_.character_length))
        continue;
      for (const Oid parent : leaf.ancestry.subspan(1)) parents.find_or_add(parent);
    }
    return parents;
  }

  // An entry that misses a name only by its case is not for what is yet to be made. If it was meant
  // to withhold, the stream would leak.
  void report_unmatched(Severity severity, const char* option, const Entry& entry,
                        bool is_of_column) {
    if (severity != Severity::kError &&
        matches_ignoring_case(entry.pattern, candidates_, filters_.character_length)) {
      severity = Severity::kError;
    }
    report(severity, option, entry, is_of_column ? "matches no column" : "matches no table",
           suggestion(entry, is_of_column));
  }

  void report_in_vain(Severity severity, const char* option, const Entry& entry,
                      const KnownRelation& relation) {
    const Oid table = relation.own.table;
    Objection objection{"It is partitioned, and its rows go under its partitions' names.",
                        "Turn \"partition-root\" on, or list the partitions."};
    if (!relation.is_decoded) {
      objection = why_not_decoded(table);
    } else if (relation.sent_as.table != table) {
      const char* root = quoted_name(relation.sent_as.table);
      objection = {psprintf("Its rows go under the name %s.", root),
                   psprintf("Write %s in its place.", root)};
    }
    report(severity, option, entry,
           psprintf("matches %s, but none of its rows. %s", quoted_name(table), objection.reason),
           objection.hint);
  }

  // A search reads every name, so a long list of mistakes gets a suggestion for its first ones.
  const char* suggestion(const Entry& entry, bool is_of_column) {
    const char* nearest =
        ++suggestions_ > kMaxWarnings
            ? nullptr
            : nearest_name(entry.pattern, is_of_column, candidates_, filters_.character_length);
    return nearest != nullptr ? psprintf("The nearest name is %s.", nearest)
                              : "Correct the entry, or take it out. Names are case-sensitive.";
  }

  void report(Severity severity, const char* option, const Entry& entry, const char* problem,
              const char* hint) {
    findings_.add(severity, entry.text,
                  psprintf("entry \"%s\" of \"%s\" %s", entry.text.c_str(), option, problem), hint);
  }

  Findings& findings_;
  const Filters& filters_;
  std::span<const KnownRelation> relations_;
  std::span<const Candidate> candidates_;
  size_t suggestions_ = 0;
};

}  // namespace

void check_entries(Findings& findings, Preview& preview) {
  const Filters& filters = preview.options().filters;
  EntryCheck check(findings, preview);
  for (const ShortEntry& entry : preview.options().short_entries) check.check_short(entry);
  if (filters.added_tables) {
    check.check_tables("add-tables", *filters.added_tables, Severity::kError);
  }
  check.check_tables("filter-tables", filters.filtered_tables, Severity::kWarning);
  for (const auto [option, list] : filters.column_lists()) check.check_columns(option, *list);
}

}  // namespace wal2json
