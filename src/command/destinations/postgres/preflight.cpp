#include "command/destinations/postgres/preflight.h"

#include <random>

#include "command/destinations/postgres/whole_schema.h"

namespace wal2json::command::postgres {
namespace {

constexpr const char* kAnyTrigger =
    "SELECT tgrelid::regclass AS name FROM pg_trigger LEFT JOIN pg_constraint c ON c.oid = "
    "tgconstraint WHERE tgenabled = 'O' AND coalesce(contype, 't') IN ('t', 'f') LIMIT 1";

constexpr const char* kIdentity =
    "SELECT system_identifier || ' ' || oid AS id, pg_is_in_recovery() AS is_standby"
    " FROM pg_control_system(), pg_database WHERE datname = current_database()";

// A restored copy has the source's identifier and is another database all the same. Only a lock
// tells the two apart. A standby has no lock in common with its primary, but gets all its writes.
bool is_source(Target& target, SourceCatalog& source) {
  const Result identity = source.ask(kIdentity);
  if (identity.text(0, "id") != target.read(kIdentity).text(0, "id")) return false;
  if (identity.flag(0, "is_standby")) return true;
  const unsigned key = std::random_device()();
  source.ask(fmt::format("SELECT pg_advisory_lock({})", key));
  const Result lock =
      target.read(fmt::format("SELECT pg_try_advisory_xact_lock({}) AS is_free", key));
  source.ask(fmt::format("SELECT pg_advisory_unlock({})", key));
  return !lock.flag(0, "is_free");
}

}  // namespace

void refuse_unfit_target(Target& target, SourceCatalog& source, const PostgresSettings& settings) {
  if (is_source(target, source)) {
    throw Error(Error::kPermanent, "the target is the source itself",
                "Give --to another database. A URI that names none takes the role's name for it.");
  }
  if (target.read(kIdentity).flag(0, "is_standby")) {
    throw Error(Error::kTransient, "the target is a standby, and cannot be written");
  }
  if (!settings.brings_whole_schema) return;
  check_dump_programs(source);
  if (target.is_replica() || source.ask(kAnyTrigger).rows() == 0) return;
  throw Error(Error::kPermanent,
              "--whole-schema would bring triggers or foreign keys, which the target's role cannot "
              "keep from firing",
              target.grant_for_replica());
}

void warn_of_uncopied_data(SourceCatalog& source, decltype(report) tell) {
  const Result found = source.ask(
      "SELECT (SELECT count(*) FROM pg_largeobject_metadata) AS large_objects, count(*) AS unlogged"
      " FROM pg_class WHERE relkind = 'r' AND relpersistence = 'u'"
      " AND relnamespace::regnamespace::text <> 'wal2json'");
  if (const uint64_t count = found.number(0, "large_objects"); count > 0) {
    tell("warning",
         fmt::format("the source has {}, and large objects are not copied",
                     count_of(count, "large object")),
         "Once writes have stopped, run: pg_dump --data-only --blobs --exclude-schema='*' SOURCE | "
         "psql TARGET");
  }
  if (const uint64_t count = found.number(0, "unlogged"); count > 0) {
    tell("warning",
         fmt::format("the source has {}, and their rows are not copied",
                     count_of(count, "unlogged table")),
         "To have one copied, run: ALTER TABLE NAME SET LOGGED;");
  }
}

int check_triggers(Target& target, decltype(report) tell) {
  const Result found = target.read(kAnyTrigger);
  if (target.is_replica() || found.rows() == 0) return 0;
  tell("error",
       fmt::format("the target's table {} has a trigger or a foreign key, and the role cannot keep "
                   "that from firing",
                   found.text(0, "name")),
       target.grant_for_replica());
  return 1;
}

}  // namespace wal2json::command::postgres
