#include "command/sources/pgoutput/check.h"

#include "command/pg/catalog.h"
#include "command/pg/slots.h"
#include "command/sources/pgoutput/type_oids.h"
#include "command/sources/pgoutput/unsent_columns.h"

namespace wal2json::command::pgoutput {
namespace {

// Formats 1 and 2 get a value's text under the session's settings, and the plugin hashes another.
bool follows_settings(const Facts& table, Oid type) {  // NOLINT(misc-no-recursion)
  using namespace oids;
  if (const TypeFacts* facts = table.type(type)) {
    return std::ranges::any_of(facts->parts,
                               [&](const TypeFacts::Part& part) {  // NOLINT(misc-no-recursion)
                                 return follows_settings(table, part.type);
                               });
  }
  return std::ranges::count(
             std::array{kDate, kTimestamp, kTimestamptz, kInterval, kMoney, kFloat4, kFloat8},
             type) > 0;
}

class SetupCheck {
 public:
  SetupCheck(Context& context, Tell tell)
      : context_(context), setup_(context.setup), sql_(context.slot.sql), tell_(tell) {}

  int run() {
    check_server();
    setup_.keeps_publications() ? check_own_publications() : check_named_publications();
    for (const auto& [oid, table] : context_.watch.latest().tables()) {
      if (table->sent_as == 0 || !table->holds_rows()) continue;
      if (table->published.lists_disagree) {
        fail(table->label(), "the publications give it different columns, which pgoutput refuses",
             "Give it the same list of columns in each.");
      }
      check_identity(*table);
      check_row_filter(*table);
      check_columns(*table);
    }
    warn_of_unsent_data(context_, tell_);
    return errors_;
  }

 private:
  void fail(std::string_view subject, std::string_view message, std::string_view hint) {
    tell_("error", mended(fmt::format("{}: {}", subject, message)), mended(hint));
    ++errors_;
  }

  void caution(std::string_view subject, std::string_view message, std::string_view hint) {
    tell_("warning", mended(fmt::format("{}: {}", subject, message)), mended(hint));
  }

  void check_server() {
    const Result found = sql_.query("SELECT current_setting('wal_level') AS level");
    if (found.text(0, "level") == "logical") return;
    fail("wal_level",
         fmt::format("it is {}, and logical decoding needs logical", found.text(0, "level")),
         "Set that and restart the server. A managed service has a setting of its own for it, such "
         "as rds.logical_replication or cloudsql.logical_decoding.");
  }

  void check_named_publications() {
    for (const std::string& name : setup_.publications) {
      const std::string query = "SELECT FROM pg_catalog.pg_publication WHERE pubname = ";
      if (sql_.query(query + sql_.literal(name)).rows() > 0) continue;
      fail("publication-names", fmt::format("publication {} does not exist", in_quotes(name)),
           "As in SQL, a name with capitals needs double quotes.");
    }
  }

  void check_own_publications() {
    const Result role = sql_.query(
        "SELECT quote_ident(current_user) AS role, quote_ident(current_database()) AS database,"
        " has_database_privilege(current_database(), 'CREATE') AS may_create, "
        "current_setting('transaction_read_only')::bool AS is_read_only");
    const int before = errors_;
    if (role.flag(0, "is_read_only")) {
      return fail("publications",
                  "the command cannot keep its own on a standby, or in a session that is read-only",
                  way_for_others());
    }
    if (!role.flag(0, "may_create") && count_own_publications(sql_, setup_.slot) < 2) {
      fail("publications", fmt::format("role {} may not create one", role.text(0, "role")),
           fmt::format("Run this as the database's owner: GRANT CREATE ON DATABASE {} TO {};",
                       role.text(0, "database"), role.text(0, "role")));
    }
    std::set<Oid> unlisted;
    for (const auto& [oid, table] : context_.watch.latest().tables()) {
      if (table->memberships.empty() && listing_for(setup_, *table) != Listing())
        unlisted.insert(oid);
    }
    for (const Oid oid :
         oids_in(sql_.query(fmt::format("SELECT oid FROM pg_catalog.pg_class WHERE oid = ANY ({}) "
                                        "AND NOT (pg_has_role(relowner, 'USAGE') AND "
                                        "has_schema_privilege(relnamespace, 'USAGE'))",
                                        oid_array(unlisted))))) {
      const Facts& table = *context_.watch.latest().find(oid);
      const Error refusal = refusal_for_role(sql_, table, setup_.slot);
      fail(table.label(), refusal.what(), refusal.remedy);
    }
    if (errors_ > before && !find_slot(sql_, setup_.slot))
      caution("publications", "someone else can make them instead", way_for_others());
  }

  std::string way_for_others() const {
    std::map<bool, std::string> tables;  // by whether their updates can be published
    for (const auto& [oid, table] : context_.watch.latest().tables()) {
      const Listing listing = listing_for(setup_, *table);
      if (listing == Listing()) continue;
      add_item(tables[listing.publication == setup_.publications.front()],
               listed_form(*table, listing), ", ");
    }
    std::string statements;
    std::string names;
    for (const bool has_updates : {true, false}) {
      if (!has_updates && !tables.contains(false)) continue;
      const std::string name = fmt::format("{}_for_{}", has_updates ? "changes" : "inserts",
                                           setup_.slot.empty() ? "wal2json" : setup_.slot);
      add_item(statements, creation_of(name, has_updates, setup_.major, tables[has_updates]), " ");
      add_item(names, name);
    }
    return fmt::format("Have the tables' owner run this, and add -o publication-names={}: {}",
                       names, statements);
  }

  void check_identity(const Facts& table) {
    if (!setup_.wants_updates() || table.is_partitioned) return;
    const bool has_updates =
        setup_.keeps_publications()
            ? listing_for(setup_, table).publication == setup_.publications.front()
            : table.published.actions.contains(Action::kUpdate);
    const std::string remedy = fmt::format(
        "Give it a primary key that is not deferrable, or run: ALTER TABLE {} REPLICA IDENTITY "
        "FULL;",
        table.label());
    if (!has_updates && table.has_identity() && !setup_.keeps_publications()) {
      caution(table.label(), "no publication has its updates",
              "If you want them, add it to one that does.");
    } else if (!has_updates) {
      caution(
          table.label(),
          "its updates and deletes cannot be published, so it is followed for inserts, and goes "
          "stale when the server's statistics show other changes",
          table.has_identity()
              ? "Make a unique index its replica identity, which has no virtual column."
              : remedy);
    } else if (!table.has_identity()) {
      caution(table.label(),
              "it has no replica identity, so the server refuses its updates while that "
              "publication has it",
              remedy);
    } else if (Outline(context_.watch.latest(), context_.watch.latest().share(table.oid),
                       setup_.traits)
                   .identity == Identity::kNone) {
      caution(table.label(),
              "it is not sent with a key that identifies its rows, so it goes stale at each update "
              "or delete",
              "Send or hash each column of its key. Under partition-root, give the root a primary "
              "key.");
    }
  }

  void check_row_filter(const Facts& table) {
    if (table.lifts.empty()) return;
    caution(table.label(),
            "another row filter could apply to it for a while unseen, so it goes stale when the "
            "server's statistics show that something has left a publication",
            "See \"Publications\" in docs/command/managed.md.");
  }

  void check_columns(const Facts& table) {
    for (const ColumnFacts& column : table.columns) {
      const std::string subject = fmt::format("{}.{}", table.label(), in_quotes(column.name));
      if (column.treatment == Treatment::kHash && !setup_.traits.fixes_settings &&
          follows_settings(table, column.type)) {
        fail(subject,
             "option \"hash-columns\" cannot be honoured for its type with pgoutput in formats 1 "
             "and 2",
             "Use format 3, or withhold the column with filter-columns.");
      }
    }
  }

  Context& context_;
  const Setup& setup_;
  Connection& sql_;
  Tell* tell_;
  int errors_ = 0;
};

void warn_of_generated_columns(const Context& context, const Facts& table, Tell tell) {
  const std::vector<std::string> computable = computable_columns(context, table);
  for (const ColumnFacts& column : table.columns) {
    if (!context.setup.cannot_send(column)) continue;
    tell("warning",
         mended(fmt::format("{}.{}: it is generated, and pgoutput sends such columns only from "
                            "PostgreSQL 18 on",
                            table.label(), in_quotes(column.name))),
         std::ranges::count(computable, column.name) > 0
             ? "A second database computes it from the other columns."
             : "It cannot be computed from what is sent, so every destination lacks it.");
  }
}

void warn_of_materialized_views(Context& context, Tell tell) {
  const Result found = context.slot.sql.query(
      "SELECT schemaname, matviewname FROM pg_catalog.pg_matviews ORDER BY 1, 2");
  for (int row = 0; row < found.rows(); ++row) {
    const TableName name{found.text(row, "schemaname"), found.text(row, "matviewname")};
    if (!context.setup.options.filters.selects_table(name.schema, name.table)) continue;
    tell("warning",
         mended(name.label() + ": it is a materialized view, which pgoutput does not send"), "");
  }
}

}  // namespace

void warn_of_unsent_data(Context& context, Tell tell) {
  for (const auto& [oid, table] : context.watch.latest().tables()) {
    if (table->sent_as != 0 && table->holds_rows())
      warn_of_generated_columns(context, *table, tell);
  }
  if (context.setup.keeps_publications()) warn_of_materialized_views(context, tell);
}

int check_setup(Context& context, Tell tell) {
  return SetupCheck(context, tell).run();
}

// A row filter may read any column.
std::vector<UnreadableTable> find_unreadable(Context& context) {
  std::string rows;
  std::vector<UnreadableTable> refused;
  for (const auto& [oid, table] : context.watch.latest().tables()) {
    if (table->sent_as == 0 || !table->holds_rows()) continue;
    std::string numbers;
    for (const ColumnFacts& column : table->columns) {
      if (is_sent(column.treatment) || !table->published.filters.empty())
        add_item(numbers, fmt::to_string(column.number));
    }
    add_item(rows, fmt::format("({}::oid, '{{{}}}'::int2[])", oid, numbers));
    const auto refusal = context.watch.refusal_of(oid);
    if (refusal && refusal->is_lasting())
      refused.push_back({oid, mended(table->label()), refusal->error});
  }
  if (rows.empty()) return {};
  std::vector<UnreadableTable> unreadable = unreadable_tables_in(context.slot.sql.query(fmt::format(
      "SELECT * FROM (SELECT oid, oid::regclass AS label, quote_ident(current_user) AS role,"
      " has_table_privilege(oid, 'SELECT') OR (SELECT coalesce(bool_and(has_column_privilege(oid, "
      "number, 'SELECT')), false)"
      "   FROM unnest(numbers) number) AS may_select FROM (VALUES {}) t(oid, numbers)"
      " WHERE EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = t.oid)) tables"
      " WHERE NOT may_select OR row_security_active(oid)",
      rows)));
  refused.insert(refused.end(), unreadable.begin(), unreadable.end());
  return refused;
}

}  // namespace wal2json::command::pgoutput
