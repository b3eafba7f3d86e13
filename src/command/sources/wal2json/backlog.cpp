#include "command/sources/wal2json/backlog.h"

namespace wal2json::command {
namespace {

// A table counts as selected only if one of its actions is, and truncates are by far the fewest.
bool are_truncates_enough(Connection& sql, const PluginOptions& options) {
  std::string names;
  for (const std::string& name :
       options.parsed().filters.publications.value_or(std::vector<std::string>())) {
    add_item(names, sql.literal(name));
  }
  return names.empty() ||
         sql.query(fmt::format("SELECT bool_and(pubtruncate) AS are FROM pg_catalog.pg_publication"
                               " WHERE pubname IN ({})",
                               names))
             .flag(0, "are");
}

bool is_reselection(std::string_view reason) {
  return reason == "selected" || reason == "filter" || reason == "attached" || reason == "detached";
}

}  // namespace

PluginOptions choice_of_tables(const PluginOptions& options) {
  PluginOptions choice = options;
  std::erase_if(choice.pairs, [](const auto& pair) {
    const std::string& name = pair.first;
    return !name.ends_with("-tables") && !name.ends_with("-columns") && !name.ends_with("-names") &&
           name != "partition-root" && name != "filter-origins" && name != "only-local";
  });
  return choice;
}

// Format 2 is asked for, since it has no descriptions of tables.
std::set<Oid> reselected_in_backlog(SessionContext& session, const PluginOptions& options,
                                    Lsn end) {
  PluginOptions quiet = choice_of_tables(options);
  quiet.pairs.insert(quiet.pairs.end(), {{"format-version", "2"},
                                         {"schema-messages", "on"},
                                         {"include-transaction", "on"},
                                         {"include-empty-transaction", "off"},
                                         {"batch-size", "off"},
                                         {"missing-identity", "warn"},
                                         {"add-msg-prefixes", std::string(kNoPrefix)}});
  if (are_truncates_enough(session.sql, options)) quiet = quiet.with("actions", "truncate");
  const Result found =
      peek_slot(session.sql, session.settings.slot, end, quiet,
                "SELECT max(ending.lsn) AS lsn, encode(told.data, 'hex') AS line"
                " FROM peeked told JOIN peeked ending USING (xid)"
                " WHERE position('\"prefix\":\"wal2json.schema\"' IN told.data) > 0"
                "   AND position('{\"action\":\"C\"' IN ending.data) = 1 GROUP BY 2 ORDER BY 1");
  std::set<Oid> reselected;
  Parser parser(2, false);
  for (int row = 0; row < found.rows(); ++row) {
    const Lsn lsn = found.lsn(row, "lsn");
    if (lsn <= session.checkpoint.position) continue;
    parser.read(from_hex(found.text(row, "line")), Change::From::kStream,
                [&](const Change& change) {
                  if (change.kind == Change::Kind::kStale && is_reselection(change.reason())) {
                    reselected.insert(change.oid);
                  }
                });
  }
  return reselected;
}

}  // namespace wal2json::command
