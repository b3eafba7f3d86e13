#include "command/destinations/postgres/sequences.h"

#include "command/base/json.h"

namespace wal2json::command::postgres {
namespace {

// Each takes a lock on both sides.
constexpr size_t kSequencesAtOnce = 100;

// As ALTER SEQUENCE takes them.
constexpr const char* kParameters =
    "format('AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE',"
    " seqtypid::regtype, seqincrement, seqmin, seqmax, seqstart, seqcache,"
    " CASE WHEN NOT seqcycle THEN 'NO ' END)";

constexpr const char* kSequences = R"(
SELECT c.oid, nspname, relname, {} AS parameters, seqincrement > 0 AS ascends,
  has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS is_readable,
  owned.refobjid AS owner, owned.refobjsubid AS position, owned.deptype = 'i' AS is_identity,
  to_json(ARRAY(SELECT adrelid::int8 FROM pg_depend JOIN pg_attrdef a ON a.oid = objid
                WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
                  AND refobjid = c.oid)) AS users
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN pg_depend owned ON (classid, objid, refclassid) =
    ('pg_class'::regclass, c.oid, 'pg_class'::regclass) AND deptype IN ('a', 'i')
WHERE relpersistence <> 't')";

}  // namespace

struct Sequences::Sequence {
  Oid oid = 0;
  TableName name;
  std::string parameters;
  bool ascends = true;
  Oid owner = 0;
  uint64_t position = 0;
  bool is_identity = false;

  // No table of the command's uses it, so the target may have a use of its own for it.
  bool only_advances = false;

  std::string value;
  bool is_called = false;
};

std::vector<std::string> Sequences::update(Milliseconds patience) {
  std::vector<std::string> failures;
  std::vector<Sequence> all = list(failures);
  for (std::span rest = all; !rest.empty();) {
    const std::span some = rest.first(std::min(rest.size(), kSequencesAtOnce));
    rest = rest.subspan(some.size());
    read_values(some, patience);
    for (const Sequence& each : some) {
      const std::string state = fmt::format("{} {} {} {} {}", each.name.json(), each.parameters,
                                            each.value, each.is_called, each.only_advances);
      if (written_[each.oid] == state) continue;
      if (const Rejection rejection = context_.target.attempt([&] { write(each); })) {
        failures.push_back(fmt::format("sequence {} could not be set in the target: {}",
                                       each.name.label(), rejection->what()));
      } else {
        written_[each.oid] = state;
      }
    }
    context_.target.commit();
  }
  return failures;
}

// Those that belong to tables which the command does not keep are left out.
std::vector<Sequences::Sequence> Sequences::list(std::vector<std::string>& failures) {
  const Result found = context_.source.ask(fmt::format(kSequences, kParameters));
  const auto is_kept = [&](Oid table) {
    return context_.tables.find(table) != nullptr && context_.tables.at(table).left_at == 0;
  };
  std::vector<Sequence> sequences;
  for (int row = 0; row < found.rows(); ++row) {
    Sequence each{.oid = static_cast<Oid>(found.number(row, "oid")),
                  .name = {found.text(row, "nspname"), found.text(row, "relname")},
                  .parameters = found.text(row, "parameters"),
                  .ascends = found.flag(row, "ascends"),
                  .owner = static_cast<Oid>(found.number(row, "owner")),
                  .position = found.number(row, "position"),
                  .is_identity = found.flag(row, "is_identity")};
    const std::string list = found.text(row, "users");
    const std::vector<std::string_view> users = json::elements(list);
    const bool is_used =
        is_kept(each.owner) || std::ranges::any_of(users, is_kept, json::to_number);
    if (!is_used && !context_.owns_schema() && (each.owner != 0 || !users.empty())) continue;
    each.only_advances = !is_used && !context_.owns_schema();
    if (found.flag(row, "is_readable")) {
      sequences.push_back(std::move(each));
    } else if (!name_in_target(each).empty()) {
      failures.push_back(fmt::format(
          "sequence {0} cannot be read. In the source, run: GRANT SELECT "
          "ON SEQUENCE {0} TO {1};",
          each.name.label(), in_quotes(context_.source.sql().parameter("session_authorization"))));
    }
  }
  return sequences;
}

void Sequences::read_values(std::span<Sequence> sequences, Milliseconds patience) {
  std::string query;
  for (size_t index = 0; index < sequences.size(); ++index) {
    add_item(query,
             fmt::format("SELECT {} AS place, last_value, is_called FROM {}", index,
                         sequences[index].name.label()),
             " UNION ALL ");
  }
  const Result found =
      context_.source.ask(fmt::format("SET LOCAL lock_timeout = {}; {}", patience.count(), query));
  for (int row = 0; row < found.rows(); ++row) {
    Sequence& sequence = sequences[found.number(row, "place")];
    sequence.value = found.text(row, "last_value");
    sequence.is_called = found.flag(row, "is_called");
  }
}

// A default names its sequence, but the server names an identity's. Empty if the target has none.
std::string Sequences::name_in_target(const Sequence& sequence) {
  Target& target = context_.target;
  const TargetTable* owner = context_.tables.find(sequence.owner);
  const bool has_column = owner != nullptr && owner->columns.contains(sequence.position);
  const Result found = target.read(fmt::format(
      R"(SELECT c.oid::regclass AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE (nspname, relname, relkind) = ({}, {}, 'S') AND {}
         UNION ALL SELECT objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
           JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
         WHERE classid = 'pg_class'::regclass AND refclassid = classid
           AND refobjid = to_regclass({}) AND attname = {})",
      target.literal(sequence.name.schema), target.literal(sequence.name.table),
      !sequence.is_identity || !has_column,
      has_column ? target.literal(owner->name.label()) : "NULL",
      has_column ? target.literal(owner->columns.at(sequence.position)) : "NULL"));
  return found.rows() > 0 ? found.text(0, "name") : "";
}

bool Sequences::feeds_foreign_table(const std::string& sequence) {
  if (context_.owns_schema()) return false;
  const std::vector<TableName> users = names_in(context_.target.read(fmt::format(
      R"(SELECT nspname AS schema, relname AS name FROM pg_depend
           JOIN pg_attrdef a ON (a.tableoid, a.oid) = (classid, objid)
           JOIN pg_class c ON c.oid = adrelid JOIN pg_namespace n ON n.oid = relnamespace
         WHERE refclassid = c.tableoid AND refobjid = {}::regclass)",
      context_.target.literal(sequence))));
  return std::ranges::any_of(
      users, [&](const TableName& name) { return context_.tables.named(name) == 0; });
}

void Sequences::write(const Sequence& sequence) {
  Target& target = context_.target;
  const std::string name = name_in_target(sequence);
  if (name.empty()) return;
  const TargetTable* owner = context_.tables.find(sequence.owner);
  const bool is_created = owner != nullptr && owner->is_created;
  if (is_created && !sequence.is_identity &&
      !written_.at(sequence.oid).starts_with(sequence.name.json()) &&
      owner->columns.contains(sequence.position)) {
    target.attempt(fmt::format("ALTER SEQUENCE {} OWNED BY {}.{}", name, owner->name.label(),
                               in_quotes(owner->columns.at(sequence.position))));
  }
  const std::string literal = target.literal(name);
  const Result present = target.read(
      fmt::format("SELECT {} AS parameters FROM pg_sequence WHERE seqrelid = {}::regclass",
                  kParameters, literal));
  const bool only_advances = sequence.only_advances || feeds_foreign_table(name);
  if (!only_advances && present.text(0, "parameters") != sequence.parameters) {
    target.attempt(
        fmt::format("ALTER SEQUENCE {} {} RESTART {}", name, sequence.parameters, sequence.value));
  }
  const std::string condition =
      fmt::format(" FROM {} WHERE last_value {} {} OR (last_value = {} AND NOT is_called)", name,
                  sequence.ascends ? '<' : '>', sequence.value, sequence.value);
  target.write(fmt::format("SELECT setval({}, '{}', {}){}", literal, sequence.value,
                           sequence.is_called, only_advances ? condition : ""));
}

}  // namespace wal2json::command::postgres
