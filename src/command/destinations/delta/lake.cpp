// Taking changes. lake_commits.cpp has the rest.

#include "command/destinations/delta/lake.h"

#include "command/base/json.h"

namespace wal2json::command::delta {
namespace {

constexpr size_t kMostMemory = size_t{32} << 20;
constexpr size_t kMostOpenFiles = 4;

}  // namespace

Lake::LakeTable::LakeTable(Workshop& workshop, TableRecord record)
    : name(std::move(record.name)),
      standing(record.standing),
      rows(workshop, std::move(record.folder), std::move(record.schema), std::move(record.layout)) {
  for (const Field& field : rows.layout().fields()) {
    if (field.exact) inexact_columns.insert(field.position);
  }
}

Lake::Lake(Store& store, Journal& journal, const DeltaSettings& settings)
    : journal_(journal),
      settings_(settings),
      workshop_{store, settings.file_size},
      folders_(store, journal, settings) {
  for (const auto& [number, text] : entries_under(journal.entries(), TableRecord::kEntry)) {
    const Oid oid = json::to_number(number);
    LakeTable& table = add_table(oid, TableRecord::parse(text));
    if (table.standing != Standing::kDraft) continue;
    for (const auto& [path, add] : entries_under(journal.entries(), draft_entries(oid))) {
      table.draft[path] = std::make_shared<const DataFile>(DataFile::from(Json::parse(add)));
    }
    table.rows.adopt(table.draft);
    touched_.insert(oid);
  }
}

void Lake::note_start(const Start& start) {
  start_ = start;
  sends_by_root_ = start.checkpoint->stream.options.value().parsed().partition_root;
}

bool Lake::is_live(Oid table) const {
  const auto& tracked = start_.checkpoint->tables;
  return tracked.contains(table) && tracked.at(table).state.phase == Phase::kLive;
}

bool Lake::awaits_copy(Oid table) const {
  const auto& tracked = start_.checkpoint->tables;
  return !is_live(table) && (!tracked.contains(table) ||
                             tracked.at(table).state.progress.scope == CopyProgress::Scope::kNone);
}

Lake::LakeTable& Lake::add_table(Oid oid, TableRecord&& record) {
  LakeTable& table = tables_.try_emplace(oid, workshop_, std::move(record)).first->second;
  table.rows.before_use = [this, &table] { take_shown_files(table); };
  return table;
}

Lake::LakeTable& Lake::add_empty_table(const Table& table) {
  touched_.insert(table.schema.oid);
  return add_table(table.schema.oid, {table.name, folder_for(table.name), Standing::kDraft,
                                      table.schema, Layout().following(table.schema, false)});
}

// Another engine may have compacted them.
void Lake::take_shown_files(LakeTable& table) {
  if (table.standing != Standing::kShown) return;
  const TableVersion& latest = folders_.look(table.rows.folder());
  if (!folders_.is_intact(table.rows.folder()))
    throw Error(Error::kTable, "its Delta table was deleted, or changed by someone else");
  table.rows.adopt(latest.files);
  table.version = latest.number;
}

std::map<Oid, std::string> Lake::take_lost_tables() {
  std::map<Oid, std::string> lost;
  for (const auto& [oid, table] : tables_) {
    if (table.standing != Standing::kShown || awaits_copy(oid)) continue;
    if (folders_.check_intact(table.rows.folder())) continue;
    lost[oid] = fmt::format("{} was deleted, or changed by someone else",
                            workshop_.store.label(table.rows.folder()));
    make_void(oid);
  }
  return lost;
}

void Lake::attempt(Oid table, const std::function<void(LakeTable&)>& work) try {
  const auto found = tables_.find(table);
  if (found == tables_.end() || found->second.standing == Standing::kVoid) return;
  touched_.insert(table);
  work(found->second);
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  reject(table, error);
}

// A new copy mends what comes with no remedy.
void Lake::reject(Oid table, const Error& error) {
  const auto refusal = error.remedy.empty() ? std::nullopt : std::optional(error);
  findings_.push_back({tables_.at(table).name.json(), refusal, table, error.what()});
  make_void(table);
}

void Lake::make_void(Oid oid) {
  const auto found = tables_.find(oid);
  if (found == tables_.end() || found->second.standing == Standing::kVoid) return;
  LakeTable& table = found->second;
  table.standing = Standing::kVoid;
  table.rows.clear(table.rows.folder());
  touched_.insert(oid);
}

void Lake::write(const Change& change) {
  using enum Change::Kind;
  if (change.is_row()) return take_row(change);
  if (change.kind == kSchema) return take_schema(change);
  if (change.kind == kCopyStart) return take_copy_start(change);
  if (change.kind == kStale) return make_void(change.oid);
  if (change.kind == kGone) {
    make_void(change.oid);
    tables_.erase(change.oid);
    touched_.insert(change.oid);
    std::erase_if(findings_, [&](const Finding& finding) { return finding.oid == change.oid; });
  }
  for (const Change& truncate : change.parts) {
    if (truncate.is_of_partition()) continue;  // a copy of that partition follows
    attempt(truncate.table->schema.oid,
            [](LakeTable& table) { table.rows.clear(table.rows.folder()); });
  }
}

void Lake::take_row(const Change& row) {
  const Oid oid = row.table->schema.oid;
  if (!tables_.contains(oid)) add_empty_table(*row.table);
  attempt(oid, [&](LakeTable& table) {
    const size_t before = table.rows.memory();
    table.rows.add(row);
    memory_ += table.rows.memory() - std::min(before, table.rows.memory());
  });
  written_ += row.line.size();
  limit_memory(oid);
}

void Lake::limit_memory(Oid oid) {
  const auto close = [](LakeTable& table) { table.rows.close(); };
  if (const size_t memory = tables_.at(oid).rows.memory(); memory >= RowBatch::kMostBytes) {
    attempt(oid, [](LakeTable& table) { table.rows.flush(); });
    memory_ -= std::min(memory_, memory);
    if (open_.insert(oid).second && open_.size() > kMostOpenFiles)
      attempt(open_.extract(open_.begin()).value(), close);
  }
  if (memory_ < kMostMemory) return;
  for (const Oid each : touched_) attempt(each, close);
  open_.clear();
  memory_ = 0;
}

// A parent of partitions that go by their own names would look like a table with no rows.
void Lake::take_schema(const Change& schema) {
  const Table& described = *schema.table;
  const Oid oid = described.schema.oid;
  if (awaits_copy(oid)) return make_void(oid);
  if (!tables_.contains(oid)) {
    if (schema.from == Change::From::kCopy || sends_by_root_ || !start_.is_only_parent(oid))
      add_empty_table(described);
    return;
  }
  attempt(oid, [&](LakeTable& table) {
    table.name = described.name;
    table.rows.follow(described.schema);
  });
}

void Lake::take_copy_start(const Change& marker) {
  if (!json::find(marker.line, "partition").empty())
    return attempt(marker.oid, [&](LakeTable& table) { table.rows.remove_partition(marker.leaf); });
  const std::string folder = folder_for(marker.table->name);
  folders_.check_writable(folder);
  std::erase_if(findings_, [&](const Finding& finding) { return finding.oid == marker.oid; });
  const auto found = tables_.find(marker.oid);
  if (found == tables_.end()) return;
  found->second.name = marker.table->name;
  found->second.standing = Standing::kDraft;
  found->second.rows.clear(folder);
  touched_.insert(marker.oid);
}

}  // namespace wal2json::command::delta
