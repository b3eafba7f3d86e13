#include "command/sources/pgoutput/catalog_reader.h"

#include <ranges>

#include "command/base/json.h"
#include "command/pg/catalog.h"
#include "command/pg/slots.h"
#include "command/sources/pgoutput/publications.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr size_t kTablesInOneQuery = 200;

// What CatalogQueries::stamps has found.
class Stamps {
 public:
  void add(const Result& found) {
    for (int row = 0; row < found.rows(); ++row) {
      (found.flag(row, "is_table") ? tables_ : others_)[found.number(row, "oid")] =
          digest(found.bytes(row, "stamp"));
    }
  }

  // Gives Facts::stamp.
  uint64_t of(const Facts& table) const {
    std::vector<uint64_t> parts{find(tables_, table.oid), find(others_, 0)};
    for (const Oid member : table.lineage) parts.push_back(find(tables_, member));
    for (const Oid type : user_types_of(table)) parts.push_back(find(others_, type));
    return digest({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(uint64_t)});
  }

  static std::set<Oid> user_types_of(const Facts& table) {
    std::set<Oid> types;
    for (const ColumnFacts& column : table.columns) {
      if (column.type >= kFirstUserOid) types.insert(column.type);
    }
    for (const TypeFacts& type : table.types) {
      if (type.oid >= kFirstUserOid) types.insert(type.oid);
    }
    return types;
  }

 private:
  static uint64_t find(const std::map<Oid, uint64_t>& stamps, Oid oid) {
    const auto found = stamps.find(oid);
    return found != stamps.end() ? found->second : 0;
  }

  std::map<Oid, uint64_t> tables_;
  std::map<Oid, uint64_t> others_;
};

// Reads each type once, with all that it is made of.
class TypeReader {
 public:
  explicit TypeReader(Connection& sql) : sql_(sql) {}

  void read(std::set<Oid> wanted) {
    while (std::erase_if(wanted, [&](Oid type) { return !asked_.insert(type).second; }),
           !wanted.empty()) {
      const Result found = sql_.query(CatalogQueries::types(std::exchange(wanted, {})));
      for (TypeFacts& type : parse_types(found.bytes(0, "facts"))) {
        for (const TypeFacts::Part& part : type.parts) wanted.insert(part.type);
        types_.emplace(type.oid, std::move(type));
      }
    }
  }

  std::vector<TypeFacts> closure_of(std::set<Oid> wanted) const {
    std::map<Oid, TypeFacts> found;
    while (!wanted.empty()) {
      const auto type = types_.find(wanted.extract(wanted.begin()).value());
      if (type == types_.end() || !found.insert(*type).second) continue;
      for (const TypeFacts::Part& part : type->second.parts) wanted.insert(part.type);
    }
    const auto all = std::views::values(found);
    return {all.begin(), all.end()};
  }

 private:
  Connection& sql_;
  std::set<Oid> asked_;
  std::map<Oid, TypeFacts> types_;
};

std::set<Oid> types_of_columns(const Facts& table) {
  std::set<Oid> types;
  for (const ColumnFacts& column : table.columns) types.insert(column.type);
  return types;
}

std::vector<Publication> publications_in(const Result& found) {
  std::vector<Publication> publications(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    Publication& publication = publications[row];
    publication = {.name = std::string(found.bytes(row, "pubname")),
                   .stamp = found.text(row, "stamp"),
                   .has_all_tables = found.flag(row, "puballtables"),
                   .is_via_root = found.flag(row, "pubviaroot"),
                   .has_generated_columns = found.flag(row, "has_generated")};
    for (size_t action = 0; action < kActionNames.size(); ++action) {
      if (found.flag(row, fmt::format("pub{}", kActionNames[action]).c_str()))
        publication.actions.add(static_cast<Action>(action));
    }
    json::Members schemas(found.bytes(row, "schemas"));
    for (json::Member schema; schemas.next(schema);) {
      publication.schemas[json::to_number(schema.name)] =
          json::to_number(json::to_string(schema.value));
    }
  }
  return publications;
}

// One reading, in one transaction.
class ReadingPass {
 public:
  ReadingPass(const Setup& setup, Policy& policy, Connection& sql, const Catalog& earlier,
              bool judges_all)
      : setup_(setup), policy_(policy), sql_(sql), earlier_(earlier), judges_all_(judges_all) {}

  // Nothing if all is as before.
  std::optional<Catalog> run() {
    list_tables();
    if (!fresh_.empty()) {
      link_lineages();
      read_details();
      judge();
    }
    if (has_changed_) judge_roots();
    count_changes();
    count_lifts();
    for (const auto& [oid, table] : fresh_) policy_.remember(*table);
    return has_changed_ ? std::optional(std::move(catalog_)) : std::nullopt;
  }

 private:
  void list_tables() {
    std::set<Oid> types;
    for (const auto& [oid, table] : earlier_.tables()) types.merge(Stamps::user_types_of(*table));
    const Result found = sql_.query(setup_.queries.stamps(nullptr, types));
    stamps_.add(found);
    for (int row = 0; row < found.rows(); ++row) {
      if (!found.flag(row, "is_table")) continue;
      const Oid oid = found.number(row, "oid");
      const FactsPtr& earlier = earlier_.share(oid);
      if (earlier != nullptr && earlier->stamp == stamps_.of(*earlier) && !judges_all_) {
        catalog_.put(oid, earlier);
      } else {
        renew(Facts::parse(found.bytes(row, "facts")));
      }
    }
    has_changed_ |= catalog_.tables().size() != earlier_.tables().size();
  }

  // The catalog has what is given back, and so sees it being filled in.
  Facts& renew(Facts facts) {
    const auto shared = std::make_shared<Facts>(std::move(facts));
    catalog_.put(shared->oid, shared);
    has_changed_ = true;
    return *(fresh_[shared->oid] = shared.get());
  }

  void link_lineages() {
    for (const auto& [oid, table] : fresh_) {
      std::vector<Oid>& lineage = table->lineage = table->parents;
      for (size_t next = 0; next < lineage.size(); ++next) {
        const Facts* member = catalog_.find(lineage[next]);
        for (const Oid parent : member != nullptr ? member->parents : std::vector<Oid>()) {
          if (std::ranges::count(lineage, parent) == 0) lineage.push_back(parent);
        }
      }
    }
  }

  std::set<Oid> tables_that_lack_details() {
    std::set<Oid> wanted;
    for (const auto& [oid, table] : fresh_) {
      if (!policy_.may_select(catalog_, *table)) continue;
      wanted.insert(oid);
      wanted.insert(table->lineage.begin(), table->lineage.end());
    }
    std::erase_if(wanted, [&](Oid oid) {
      return catalog_.find(oid) == nullptr || catalog_.find(oid)->is_detailed;
    });
    return wanted;
  }

  void read_details() {
    std::set<Oid> wanted = tables_that_lack_details();
    TypeReader types(sql_);
    std::set<Oid> user_types;
    while (!wanted.empty()) {
      std::set<Oid> some;
      while (!wanted.empty() && some.size() < kTablesInOneQuery)
        some.insert(wanted.extract(wanted.begin()));
      const Result found = sql_.query(setup_.queries.details(some));
      for (int row = 0; row < found.rows(); ++row) {
        const Oid oid = found.number(row, "oid");
        Facts& table = fresh_.contains(oid) ? *fresh_[oid] : renew(*catalog_.find(oid));
        table.add(found.bytes(row, "facts"));
        types.read(types_of_columns(table));
        table.types = types.closure_of(types_of_columns(table));
        user_types.merge(Stamps::user_types_of(table));
      }
    }
    const std::set<Oid> no_tables;
    if (!user_types.empty()) stamps_.add(sql_.query(setup_.queries.stamps(&no_tables, user_types)));
  }

  // A table needs its ancestors' facts whole, so those with the shortest lineage come first.
  void judge() {
    const auto publications = publications_in(sql_.query(setup_.queries.publications()));
    const auto all = std::views::values(fresh_);
    std::vector<Facts*> tables(all.begin(), all.end());
    std::ranges::stable_sort(tables, {}, [](const Facts* table) { return table->lineage.size(); });
    for (Facts* table : tables) {
      const std::vector<const Facts*> ancestry = catalog_.ancestry(*table);
      if (ancestry.size() > 1) table->attachment += ' ' + ancestry[1]->attachment;
      table->stamp = stamps_.of(*table);
      resolve_publications(publications, catalog_, *table);
      policy_.pin_names(catalog_, *table);
      policy_.judge(catalog_, *table);
    }
  }

  // A root is sent for as long as any of its partitions is.
  void judge_roots() {
    for (const auto& [oid, table] : catalog_.tables()) {
      if (!table->is_partitioned || table->is_partition) continue;
      Facts root = *table;
      policy_.judge(catalog_, root);
      if (root.sent_as != table->sent_as) renew(std::move(root));
    }
  }

  // Someone else's publication may leave out updates on purpose, if the table could have them.
  bool has_unpublished_changes(const Facts& table) const {
    return table.sent_as != 0 && !table.is_partitioned && setup_.wants_updates() &&
           !table.published.actions.empty() && !table.published.actions.contains(Action::kUpdate) &&
           (setup_.keeps_publications() || !table.has_identity() || policy_.was_watched(table.oid));
  }

  void count_changes() {
    std::set<Oid> tables;
    for (const auto& [oid, table] : catalog_.tables()) {
      if (has_unpublished_changes(*table)) tables.insert(oid);
    }
    if (tables.empty()) return;
    const Result found = sql_.query(CatalogQueries::changes(tables));
    for (int row = 0; row < found.rows(); ++row) {
      const Facts& table = *catalog_.find(found.number(row, "oid"));
      const std::string changes = found.text(row, "changes");
      if (table.changes != changes) renew(table).changes = changes;
    }
  }

  void count_lifts() {
    using Yields = Published::Yields;
    std::map<Yields, std::string> lifts;
    for (const auto& [oid, table] : catalog_.tables()) {
      const Yields yields = table->published.yields;
      if (table->sent_as == 0 || yields == Yields::kToNothing) continue;
      if (!lifts.contains(yields)) {
        const std::string query = CatalogQueries::lifts(yields == Yields::kToSchemasAndTables);
        lifts[yields] = sql_.query(query).text(0, "lifts");
      }
      if (table->lifts != lifts[yields]) renew(*table).lifts = lifts[yields];
    }
  }

  const Setup& setup_;
  Policy& policy_;
  Connection& sql_;
  const Catalog& earlier_;
  const bool judges_all_;
  Stamps stamps_;
  Catalog catalog_;
  std::map<Oid, Facts*> fresh_;
  bool has_changed_ = false;
};

}  // namespace

// The functions that print types and defaults go by the newest catalog. So an object that is
// dropped at that very moment can cause an internal error, which the next try does not meet.
Reading CatalogReader::read() {
  for (int tries_left = 10;; --tries_left) {
    try {
      sql_.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      Snapshot snapshot = read_snapshot(sql_);
      std::optional<Catalog> changed =
          ReadingPass(setup_, policy_, sql_, *latest_, pins_judged_ != policy_.pins_made()).run();
      sql_.query("COMMIT");
      if (changed) latest_ = std::make_shared<const Catalog>(std::move(*changed));
      pins_judged_ = policy_.pins_made();
      return {latest_, std::move(snapshot)};
    } catch (const ServerError& error) {
      if (error.sqlstate != "XX000" || tries_left == 0) throw;
      sql_.query("ROLLBACK");
    }
  }
}

ColumnFacts CatalogReader::column_of_type(Oid type, int32_t modifier,
                                          std::vector<TypeFacts>& types) {
  TypeReader reader(sql_);
  reader.read({type});
  add_types(types, reader.closure_of({type}));
  ColumnFacts column =
      parse_column(sql_.query(setup_.queries.column(type, modifier)).bytes(0, "facts"));
  column.type = type;
  column.modifier = modifier;
  return column;
}

std::set<Oid> CatalogReader::altered_within_slot() {
  return oids_in(sql_.query(
      fmt::format("SELECT oid FROM ({}) stamps WHERE is_table AND age <="
                  " (SELECT age(catalog_xmin) FROM pg_replication_slots WHERE slot_name = {})",
                  setup_.queries.stamps(nullptr, {}), sql_.literal(setup_.slot))));
}

bool is_current(const Setup& setup, const Facts& table, const Ask& ask) {
  std::set<Oid> tables(table.lineage.begin(), table.lineage.end());
  tables.insert(table.oid);
  Stamps stamps;
  stamps.add(ask(setup.queries.stamps(&tables, Stamps::user_types_of(table))));
  return stamps.of(table) == table.stamp;
}

}  // namespace wal2json::command::pgoutput
