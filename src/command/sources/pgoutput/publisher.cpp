#include "command/sources/pgoutput/publisher.h"

#include "command/sources/pgoutput/catalog_reader.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr Milliseconds kPatienceWithBusyTable = 10s;

// The stream waits meanwhile.
constexpr Milliseconds kLongestWaitInOneRound = 1s;

std::string own_names(const Connection& sql, const std::string& slot) {
  const OwnPublications own(slot);
  return fmt::format("({}, {})", sql.literal(own.changes), sql.literal(own.inserts));
}

// No publication can have a virtual column, nor before 18 a stored one. From 18 on, the server
// refuses to update a table whose identity has a column that is not published.
bool can_publish_updates(const Facts& table, int major) {
  const bool has_virtual_column =
      std::ranges::count(table.columns, 'v', &ColumnFacts::generated) > 0;
  return table.has_identity() && !(table.identity == 'f' && has_virtual_column && major >= 18);
}

// Under REPLICA IDENTITY FULL no list does.
bool covers_identity(const std::vector<int>& list, const Facts& table) {
  const IndexFacts* key = table.identity_key();
  return key != nullptr && std::ranges::all_of(key->columns, [&](int number) {
           return std::ranges::count(list, number) > 0;
         });
}

bool keeps_from_writing(const Setup& setup, const Facts& table) {
  return std::ranges::any_of(table.memberships, [&](const Membership& row) {
    return row.publication == OwnPublications(setup.slot).changes &&
           (!can_publish_updates(table, setup.major) ||
            (!row.columns.empty() && !covers_identity(row.columns, table)));
  });
}

std::vector<int> column_list_for(const Facts& table, bool has_updates, int major) {
  std::vector<int> listed;
  bool withholds = false;
  for (const ColumnFacts& column : table.columns) {
    const bool can_be_listed = column.generated == '\0' || (column.generated == 's' && major >= 18);
    withholds |= can_be_listed && column.treatment == Treatment::kWithhold;
    if (can_be_listed && column.treatment != Treatment::kWithhold) listed.push_back(column.number);
  }

  if (major < 15 || !withholds || (has_updates && !covers_identity(listed, table))) listed.clear();
  return listed;
}

bool is_listed_as(const Facts& table, const Listing& listing) {
  if (table.memberships.size() != 1) return table.memberships.empty() && listing == Listing();
  const Membership& row = table.memberships.front();
  return Listing{row.publication, row.columns} == listing && !row.has_filter;
}

}  // namespace

Listing listing_for(const Setup& setup, const Facts& table) {
  if (table.sent_as == 0 || table.is_partitioned) return {};
  const OwnPublications own(setup.slot);
  const bool has_updates = setup.wants_updates() && can_publish_updates(table, setup.major);
  return {has_updates ? own.changes : own.inserts,
          column_list_for(table, has_updates, setup.major)};
}

std::string listed_form(const Facts& table, const Listing& listing) {
  std::string columns;
  for (const int number : listing.columns)
    add_item(columns, in_quotes(table.column(number)->name), ", ");
  return fmt::format("ONLY {}{}", table.label(), columns.empty() ? "" : " (" + columns + ")");
}

std::string creation_of(const std::string& name, bool has_updates, int major,
                        const std::string& tables) {
  return fmt::format("CREATE PUBLICATION {}{} WITH (publish = 'insert, {}truncate'{});", name,
                     tables.empty() ? "" : " FOR TABLE " + tables,
                     has_updates ? "update, delete, " : "",
                     major >= 18 ? ", publish_generated_columns = stored" : "");
}

int count_own_publications(Connection& sql, const std::string& slot) {
  return sql.query("SELECT FROM pg_catalog.pg_publication WHERE pubname IN " + own_names(sql, slot))
      .rows();
}

// pg_upgrade leaves them without the setting that 18 needs for a generated column in an identity.
void create_own_publications(Connection& sql, const std::string& slot) {
  const OwnPublications own(slot);
  std::string statements;
  for (const std::string& name : {own.changes, own.inserts}) {
    const Result found = sql.query(
        "SELECT to_jsonb(p)->>'pubgencols' = 'n' AS is_outdated FROM pg_catalog.pg_publication p"
        " WHERE pubname = " +
        sql.literal(name));
    if (found.rows() == 0) {
      statements += creation_of(name, name == own.changes, sql.major());
    } else if (found.flag(0, "is_outdated")) {
      statements +=
          fmt::format("ALTER PUBLICATION {} SET (publish_generated_columns = stored);", name);
    }
  }
  if (!statements.empty()) sql.query("SET LOCAL synchronous_commit = local;" + statements);
}

void empty_own_publications(Connection& sql, const std::string& slot) {
  const Result found = sql.query(fmt::format(
      "SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass) AS sql"
      " FROM pg_catalog.pg_publication p JOIN pg_catalog.pg_publication_rel ON prpubid = p.oid"
      " WHERE pubname IN {}",
      own_names(sql, slot)));
  for (int row = 0; row < found.rows(); ++row) {
    sql.query(fmt::format("SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '2s'; {}",
                          found.bytes(row, "sql")));
  }
}

bool drop_own_publications(Connection& sql, const std::string& slot) {
  if (count_own_publications(sql, slot) == 0) return false;
  const OwnPublications own(slot);
  const std::string statement =
      fmt::format("DROP PUBLICATION IF EXISTS {}, {};", own.changes, own.inserts);
  try {
    sql.query("SET LOCAL synchronous_commit = local;" + statement);
  } catch (const ServerError& error) {
    throw Error(error.kind, fmt::format("could not drop the slot's publications: {}", error.what()),
                "Run this on the primary, as their owner: " + statement);
  }
  return true;
}

bool Publisher::Refusal::is_lasting() const {
  return !is_busy || Clock::now() - since > kPatienceWithBusyTable;
}

bool Publisher::keep_in_step(const Catalog& catalog, bool has_slot) {
  bool has_altered = false;
  Clock::duration waited{};
  std::erase_if(refusals_, [&](const auto& entry) { return catalog.find(entry.first) == nullptr; });
  for (const auto& [oid, table] : catalog.tables()) {
    const Listing listing = listing_for(setup_, *table);
    if (is_listed_as(*table, listing)) {
      refusals_.erase(oid);
      continue;
    }
    const auto refusal = refusals_.find(oid);
    const Clock::time_point start = Clock::now();
    if (refusal != refusals_.end() &&
        (start < refusal->second.next_try || waited > kLongestWaitInOneRound))
      continue;
    if (try_to_list(*table, listing, has_slot)) {
      has_altered = true;
      continue;
    }
    // Leaving takes a weaker lock than joining.
    if (keeps_from_writing(setup_, *table) && listing != Listing())
      has_altered |= try_to_list(*table, {}, has_slot);
    waited += Clock::now() - start;
  }
  return has_altered;
}

bool Publisher::try_to_list(const Facts& table, const Listing& listing, bool has_slot) try {
  list(table, listing, has_slot);
  return true;
} catch (const ServerError& error) {
  const bool is_busy = error.sqlstate == kLockTimeout || error.sqlstate.starts_with("40");
  if (error.kind == Error::kTransient && !is_busy) throw;
  sql_.query("ROLLBACK");
  if (!is_current(setup_, table, sql_.asker())) return true;
  note_refusal(table, error);
  return false;
}

// A transaction that has written to the table must end before that joins. Otherwise its rows would
// be neither published nor seen by a copy, and older minor releases would lose its later ones too.
//
// The first lock keeps DDL out, but no writer. Autovacuum gives way to it only after
// deadlock_timeout.
void Publisher::list(const Facts& table, const Listing& listing, bool has_slot) {
  const auto refusal = refusals_.find(table.oid);
  const bool outwaits_autovacuum = refusal != refusals_.end() && refusal->second.tries % 3 == 0;
  const std::string name = "ONLY " + table.label();
  std::string statements;
  for (const Membership& row : table.memberships) {
    statements += fmt::format("ALTER PUBLICATION {} DROP TABLE {};", row.publication, name);
  }
  if (!listing.publication.empty()) {
    statements += fmt::format("ALTER PUBLICATION {} ADD TABLE {};", listing.publication,
                              listed_form(table, listing));
    if (has_slot) {
      statements +=
          fmt::format("SET LOCAL lock_timeout = 50; LOCK {} IN SHARE ROW EXCLUSIVE MODE", name);
    }
  }
  sql_.query(fmt::format(
      "BEGIN; SELECT set_config('lock_timeout', (100 + {} * setting::int)::text, true)"
      " FROM pg_settings WHERE name = 'deadlock_timeout'; {}",
      outwaits_autovacuum || !has_slot ? 1 : 0,
      listing.publication.empty() ? ""
                                  : fmt::format("LOCK {} IN SHARE UPDATE EXCLUSIVE MODE", name)));
  const bool is_as_seen = is_current(setup_, table, sql_.asker());
  sql_.query(is_as_seen ? statements + "; COMMIT" : "ROLLBACK");
}

void Publisher::note_refusal(const Facts& table, const ServerError& error) {
  const bool is_busy = error.kind == Error::kTransient;
  const Error cause =
      is_busy ? Error(Error::kTable, "a long transaction keeps it from joining the publication",
                      "End the transaction that has long been writing to it, or holds its lock.")
      : error.sqlstate == "42501" ? refusal_for_role(sql_, table, setup_.slot)
                                  : Error(Error::kTable, error.what(), error.remedy);
  const auto [entry, is_first] = refusals_.try_emplace(table.oid, Refusal{cause, is_busy});
  Refusal& refusal = entry->second;
  const bool was_told = !is_first && refusal.is_told;
  refusal.error = cause;
  refusal.is_busy = is_busy;
  ++refusal.tries;
  refusal.is_told = refusal.is_lasting();
  refusal.next_try = Clock::now() + (refusal.is_told ? 5s : 0s);
  if (was_told || !refusal.is_told) return;
  warn(fmt::format("the changes of table {} are not sent: {}", mended(table.label()), cause.what()),
       cause.remedy);
}

// Membership in a superuser's role is not suggested.
Error refusal_for_role(Connection& sql, const Facts& table, const std::string& slot) {
  const Result found = sql.query(fmt::format(
      "SELECT quote_ident(current_user) AS role, max(relowner::regrole::text) AS owner,"
      " bool_or(rolsuper) AS is_superuser, bool_or(pg_has_role(relowner, 'USAGE')) AS owns,"
      " bool_or(NOT has_schema_privilege(relnamespace, 'USAGE')) AS lacks_usage"
      " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_roles r ON r.oid = relowner WHERE c.oid = {}",
      table.oid));
  const std::string role = found.text(0, "role");
  const auto refusal = [&](std::string_view cause, const std::string& statement) {
    return Error(Error::kTable, fmt::format("role {} cannot publish it, since {}", role, cause),
                 "Have a role that may do so run: " + mended(statement));
  };
  if (found.flag(0, "lacks_usage")) {
    return refusal("it may not use its schema",
                   fmt::format("GRANT USAGE ON SCHEMA {} TO {};", in_quotes(table.schema), role));
  }
  if (found.flag(0, "owns")) {
    const OwnPublications own(slot);
    return refusal(
        "it does not own the publications",
        fmt::format("ALTER PUBLICATION {1} OWNER TO {0}; ALTER PUBLICATION {2} OWNER TO {0};", role,
                    own.changes, own.inserts));
  }
  return refusal("it does not own it",
                 found.flag(0, "is_superuser")
                     ? fmt::format("ALTER TABLE {} OWNER TO {};", table.label(), role)
                     : fmt::format("GRANT {} TO {};", found.text(0, "owner"), role));
}

}  // namespace wal2json::command::pgoutput
