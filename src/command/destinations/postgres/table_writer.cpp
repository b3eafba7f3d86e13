#include "command/destinations/postgres/table_writer.h"

#include "command/base/json.h"
#include "command/destinations/postgres/columns.h"
#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/expressions.h"
#include "command/destinations/postgres/extra_values.h"
#include "command/destinations/postgres/keys.h"
#include "command/destinations/postgres/partitions.h"
#include "command/destinations/postgres/staging.h"
#include "command/destinations/postgres/state.h"
#include "command/destinations/postgres/tables.h"
#include "command/destinations/postgres/types.h"
#include "command/destinations/postgres/unsent_columns.h"

namespace wal2json::command::postgres {
namespace {

using Kind = Change::Kind;
using From = Change::From;

// The source may itself be the target of another stream.
bool is_in_own_schema(const Change& change) {
  return change.table != nullptr && change.table->name.schema == kOwnSchema;
}

// These come of a label or a partition that the target has got a moment later than the source.
bool is_mended_by_copy(const ServerError& error) {
  constexpr std::string_view kUnsafeLabel = "55P04";
  return error.sqlstate == kUnsafeLabel ||
         (error.sqlstate == kFailedCheck && !error.has_constraint);
}

Error with_remedy(const Error& error) {
  return {Error::kTable, error.what(),
          !error.remedy.empty() ? error.remedy
                                : "A new copy is tried by itself. If that fails too, mend the "
                                  "cause in the target."};
}

// A column that is dropped from one partition goes from all, even if it is only no longer sent.
bool has_lost_values(const TargetTable& table, const TableSchema& wanted) {
  return !table.is_stale && table.rows != TargetTable::Rows::kNone &&
         std::ranges::any_of(wanted.columns, [&](const Column& column) {
           return table.schema.at_position(column.position) != nullptr &&
                  !table.columns.contains(column.position);
         });
}

}  // namespace

void TableWriter::write(const Change& change) {
  if (change.is_row()) return take_row(change);
  if (is_in_own_schema(change)) return;
  switch (change.kind) {
    case Kind::kSchema: return take_schema(change);
    case Kind::kCommit: return end_transaction();
    case Kind::kTruncate: return take_truncate(change);
    case Kind::kStale: return take_stale(change);
    case Kind::kGone: return take_gone(change);
    case Kind::kCopyStart:
    case Kind::kCopyStop: return take_marker(change);
    default: return;
  }
}

void TableWriter::settle() {
  applier_.settle();
  take_rejections();
  keep_records();
}

void TableWriter::keep_records() {
  context_.keep_records();
  for (const Oid table : std::exchange(context_.changed_tables, {})) {
    mappings_.erase(table);
    indexed_.erase(table);
    in_use_.insert(table);
  }
  if (std::exchange(context_.has_changed_type, false)) mappings_.clear();
}

Rejection TableWriter::attempt(const std::function<void()>& work) {
  settle();
  Rejection rejection = context_.attempt(work);
  keep_records();
  return rejection;
}

void TableWriter::attempt_for(Oid table, const std::function<void()>& work) {
  if (const Rejection rejection = attempt(work)) reject(table, *rejection);
}

void TableWriter::take_rejections() {
  for (const auto& [table, error] : applier_.take_rejections()) reject(table, error);
}

void TableWriter::reject(Oid table, const ServerError& error) {
  const TargetTable* known = context_.tables.find(table);
  if (known != nullptr && context_.is_parent(*known) &&
      !context_.source.partition_key(table).empty()) {
    return warn(fmt::format("the partitioned table {} differs in the target: {}",
                            known->name.label(), error.what()));
  }
  const bool is_live = known != nullptr && known->rows == TargetTable::Rows::kWhole &&
                       !known->is_staged && context_.takes_snapshots;
  const bool is_only_stale = is_live && is_mended_by_copy(error);
  findings_.push_back({known != nullptr ? known->name.json() : "",
                       is_only_stale ? std::nullopt : std::optional(with_remedy(error)), table});
  if (is_mended_by_copy(error)) detach_departed(context_);
  make_stale(table);
}

void TableWriter::make_stale(Oid table) {
  rewritten_.erase(table);
  if (context_.tables.find(table) != nullptr && !context_.tables.at(table).is_stale) {
    drop_staging(context_, table);
    context_.tables.edit(table).is_stale = true;
  }
  keep_records();
  mappings_[table] = nullptr;
}

std::vector<Finding> TableWriter::take_findings() {
  if (applier_.has_rejections()) settle();
  return std::exchange(findings_, {});
}

void TableWriter::take_row(const Change& row) {
  const Oid table = row.table->schema.oid;
  auto found = mappings_.find(table);
  if (found == mappings_.end()) {
    found =
        mappings_.insert_or_assign(table, is_in_own_schema(row) ? nullptr : map_table(table)).first;
  }
  if (found->second == nullptr) return;
  if (row.kind != Kind::kInsert && !indexed_.contains(table)) {
    applier_.wait();
    const TargetTable& known = context_.tables.at(table);
    const auto relation =
        known.is_staged ? std::nullopt : Relation::find(context_.target, known.name);
    if (relation) ensure_index_on_key(context_, table, *relation);
    indexed_.insert(table);
  }
  in_use_.insert(table);
  applier_.add(found->second, row);
}

bool TableWriter::takes_rows(Oid table) const {
  const TargetTable* known = context_.tables.find(table);
  return known != nullptr && !known->is_stale && !known->is_view && known->left_at == 0;
}

Mapping TableWriter::real_mapping(Oid table) {
  return Mapping::of(context_, table,
                     Relation::get(context_.target, context_.tables.at(table).name));
}

std::shared_ptr<const Mapping> TableWriter::map_table(Oid table) {
  follow_if_put_off(table);
  const TargetTable* known = context_.tables.find(table);
  if (known != nullptr && known->is_view) context_.tables.edit(table).needs_refresh = true;
  if (!takes_rows(table)) return nullptr;
  std::shared_ptr<const Mapping> mapping;
  attempt_for(table, [&] {
    if (!known->computed.empty()) retire_unsent_columns(context_, table);
    Mapping real = real_mapping(table);
    mapping = std::make_shared<Mapping>(known->is_staged ? staging_of(real) : std::move(real));
    if (known->rows != TargetTable::Rows::kNone || known->is_staged) return;
    if (context_.takes_snapshots)
      refuse_foreign_rows(context_, table, Relation::get(context_.target, known->name));
    context_.tables.edit(table).rows = TargetTable::Rows::kWhole;
  });
  return takes_rows(table) ? mapping : nullptr;
}

std::string TableWriter::table_for_rows(Oid table) {
  const Mapping real = real_mapping(table);
  refuse_triggers(context_.target, real);
  return context_.tables.at(table).is_staged ? staging_of(real).alone : real.alone;
}

// Only a partition's schema has the value that older rows get in a new column. So a parent's waits
// until its partitions have had theirs.
void TableWriter::take_schema(const Change& schema) {
  const Table& table = *schema.table;
  const Oid oid = table.schema.oid;
  if (schema.from == From::kCopy && starting_ == oid) return start_copy(table);
  const TargetTable* known = context_.tables.find(oid);
  if (schema.from == From::kStream && known != nullptr && context_.is_parent(*known) &&
      known->left_at == 0) {
    parents_[oid] = {table.name, table.json_name, table.schema};
  } else {
    follow(table, schema.from);
  }
}

void TableWriter::follow_if_put_off(Oid table) {
  if (const auto parent = parents_.extract(table)) follow(parent.mapped(), From::kStream);
}

void TableWriter::follow(const Table& table, From from) {
  const Oid oid = table.schema.oid;
  const TargetTable* known = context_.tables.find(oid);
  const bool is_awaited = context_.awaited.erase(oid) > 0;
  if (known != nullptr && known->schema.record == table.schema.record &&
      known->name == table.name && known->left_at == 0 && !is_awaited) {
    return;
  }
  const bool outgrows_staging =
      known != nullptr && known->is_staged &&
      (!known->schema.has_same_values_as(table.schema) || known->schema.key != table.schema.key);
  if (outgrows_staging || (known != nullptr && has_lost_values(*known, table.schema))) {
    settle();
    findings_.push_back({table.json_name, std::nullopt, oid});
    make_stale(oid);
  }
  const Rejection rejection = attempt([&] { follow_table(context_, table, false); });
  context_.awaited.erase(oid);
  if (!rejection) {
    altered_.insert(oid);
  } else if (from != From::kEngine) {
    reject(oid, *rejection);
  }
}

void TableWriter::ask_for_copy(Oid table) {
  findings_.push_back({context_.tables.at(table).name.json(), std::nullopt, table});
  make_stale(table);
}

void TableWriter::end_transaction() {
  if (parents_.empty() && altered_.empty() && rewritten_.empty()) return;
  while (!parents_.empty()) follow_if_put_off(parents_.begin()->first);
  settle();
  for (const Oid table : std::exchange(context_.awaited, {})) {
    if (takes_rows(table) && context_.tables.at(table).rows != TargetTable::Rows::kNone)
      ask_for_copy(table);
  }
  for (const Oid table : std::exchange(rewritten_, {})) {
    attempt_for(table, [&] {
      const Mapping real = real_mapping(table);
      save_extra_values(context_, table, lacks_successor(real));
      merge_staging(context_, real);
    });
  }
  for (const Oid table : std::exchange(altered_, {})) {
    if (!takes_rows(table)) continue;
    const TargetTable& known = context_.tables.at(table);
    if (known.is_staged || (known.loose_columns.empty() && !known.lacks_key)) continue;
    const Rejection rejection = attempt([&] { tighten(context_, table); });
    if (rejection && !awaits_copy_(table)) reject(table, *rejection);
  }
}

// A rewrite sends every row again, which must not cost them what their extra columns have.
void TableWriter::take_truncate(const Change& truncate) {
  settle();
  std::vector<std::string> names;
  std::vector<Oid> tables;
  for (const Change& part : truncate.parts) {
    const Oid table = part.table->schema.oid;
    const TargetTable* known = context_.tables.find(table);
    if (known != nullptr && known->is_view) context_.tables.edit(table).needs_refresh = true;
    if (!takes_rows(table) || part.is_of_partition() || awaits_copy_(table)) continue;
    if (known->rows == TargetTable::Rows::kNone && !known->has_foreign_rows) continue;
    attempt_for(table, [&] {
      if (!part.reason().empty()) follow_computations(context_, table);
      const Mapping real = real_mapping(table);
      if (!part.reason().empty() && !real.extra_columns.empty() && !known->is_staged) {
        create_staging(context_, real);
        rewritten_.insert(table);
      }
      names.push_back(table_for_rows(table));
      tables.push_back(table);
    });
  }
  if (!attempt([&] { empty_tables(context_.target, names); })) return;
  for (size_t index = 0; index < tables.size(); ++index) {
    attempt_for(tables[index], [&] { empty_tables(context_.target, {names[index]}); });
  }
}

// Until its copy, readers see the table as it was. Only now is it sure that a composite has lost a
// field, and other tables' rows may soon come without it.
void TableWriter::take_stale(const Change& stale) {
  if (stale.from == From::kEngine) return;
  settle();
  const TargetTable* known = context_.tables.find(stale.oid);
  if (known != nullptr && stale.reason() == "values")
    attempt([&] { follow_types(context_, known->schema, true); });
  if (!context_.takes_snapshots && takes_rows(stale.oid)) {
    findings_.push_back({stale.table->json_name,
                         Error(Error::kTable, "it needs a new copy", "Start with --snapshot."),
                         stale.oid});
  }
  make_stale(stale.oid);
}

void TableWriter::take_gone(const Change& gone) {
  settle();
  parents_.erase(gone.oid);
  rewritten_.erase(gone.oid);
  context_.notes.replaceable.erase(gone.oid);
  std::erase_if(findings_, [&](const Finding& finding) { return finding.oid == gone.oid; });
  mappings_.erase(gone.oid);
  if (context_.tables.find(gone.oid) == nullptr) return;
  const bool is_dropped = gone.reason() == "dropped";
  const Rejection rejection = attempt(
      [&] { is_dropped ? drop_table(context_, gone.oid) : leave_table(context_, gone.oid); });
  if (!rejection) return;
  warn(fmt::format("{} is gone from the source, and stays in the target: {}", gone.table->label(),
                   rejection->what()));
  context_.tables.erase(gone.oid);
}

// A partition's copy replaces the rows that meet its condition, where they are.
void TableWriter::take_marker(const Change& marker) {
  const Oid table = marker.oid;
  const bool is_start = marker.kind == Kind::kCopyStart;
  if (json::find(marker.line, "partition").empty()) {
    return is_start ? void(starting_ = table) : finish_copy(table);
  }
  if (!is_start || !takes_rows(table)) return;
  attempt_for(table, [&] {
    const Mapping real = real_mapping(table);
    const Mapping rows = context_.tables.at(table).is_staged ? staging_of(real) : real;
    std::string columns;
    for (size_t index = 0; index < rows.columns.size(); ++index) {
      add_item(columns, fmt::format("t.{} AS {}", rows.columns[index].name,
                                    in_quotes(rows.schema.columns[index].name)));
    }
    context_.target.write(fmt::format(
        "DELETE FROM {} t WHERE (SELECT {} FROM (SELECT {}) named)", table_for_rows(table),
        json::to_string(json::find(marker.line, "condition")), columns));
  });
}

// What a first copy has left is of no use to anyone. Any other rows stay until the new ones are
// whole.
void TableWriter::start_copy(const Table& table) {
  using enum TargetTable::Rows;
  const Oid oid = std::exchange(starting_, 0);
  settle();
  std::erase_if(findings_, [&](const Finding& finding) { return finding.oid == oid; });
  const TargetTable* earlier = context_.tables.find(oid);
  if (earlier != nullptr && earlier->is_stale) attempt([&] { drop_retired_objects(context_); });
  make_stale(oid);
  Rejection rejection = attempt([&] { follow_table(context_, table, true); });
  for (const Oid relative : std::exchange(context_.awaited, {})) {
    const TargetTable* known = context_.tables.find(relative);
    if (known != nullptr && has_lost_values(*known, known->schema)) ask_for_copy(relative);
  }
  if (!rejection)
    rejection = attempt([&] {
      TargetTable& known = context_.tables.edit(oid);
      known.is_stale = false;
      if (known.is_view) return;
      follow_computations(context_, oid);
      const Relation relation = Relation::get(context_.target, known.name);
      const Mapping real = Mapping::of(context_, oid, relation);
      refuse_triggers(context_.target, real);
      refuse_foreign_rows(context_, oid, relation);
      drop_unvalidated_checks(context_, relation);
      if (known.is_partition && !relation.is_partition) {
        known.attachment = {};  // so it is attached again, if it still is in the source
        known.is_partition = false;
      }
      if (known.rows == kFirstCopy) empty_tables(context_.target, {real.alone});
      if (known.rows == kWhole || has_rows(context_.target, real.alone))
        return create_staging(context_, real);
      known.rows = kFirstCopy;
    });
  if (rejection) throw with_remedy(*rejection);
}

void TableWriter::finish_copy(Oid table) {
  settle();
  const auto finding = std::ranges::find(findings_, table, &Finding::oid);
  if (finding != findings_.end() && finding->refusal) {
    const Error refusal = *finding->refusal;
    findings_.erase(finding);
    throw Error(refusal);
  }
  if (context_.tables.find(table) == nullptr || context_.tables.at(table).is_stale) return;
  const Rejection rejection = attempt([&] {
    TargetTable& known = context_.tables.edit(table);
    known.needs_refresh = known.is_view;
    if (known.is_staged) merge_staging(context_, real_mapping(table));
    if (!known.loose_columns.empty() || known.lacks_key) tighten(context_, table);
    known.rows = TargetTable::Rows::kWhole;
    known.has_foreign_rows = false;
  });
  if (rejection) {
    make_stale(table);
    throw with_remedy(*rejection);
  }
  context_.notes.replaceable.erase(table);
  tighten_ancestors(table);
}

// This partition's earlier rows may have been all that kept them loose.
void TableWriter::tighten_ancestors(Oid table) {
  std::set<Oid> seen;
  for (const TargetTable* known = context_.tables.find(table);
       known != nullptr && known->is_partition && seen.insert(known->attachment.parent).second;) {
    const Oid parent = known->attachment.parent;
    known = context_.tables.find(parent);
    if (known == nullptr || known->left_at != 0) return;
    if (!known->loose_columns.empty() || known->lacks_key)
      attempt([&] { tighten(context_, parent); });
  }
}

}  // namespace wal2json::command::postgres
