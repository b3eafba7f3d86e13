// wal2json_check: runs each part of the check, and itself looks at the options that name no table.

#include "plugin/server/server.h"

#include "plugin/functions/arguments.h"
#include "plugin/functions/checks.h"
#include "plugin/functions/functions.h"
#include "plugin/server/catalog.h"
#include "plugin/server/hash_key.h"
#include "plugin/server/read_options.h"
#include "plugin/server/wal_history.h"
#include "wal2json/edit_distance.h"

namespace wal2json {
namespace {

const char* nearest_publication(std::string_view typed) {
  const char* nearest = nullptr;
  scan_catalog(PublicationRelationId, PublicationObjectIndexId, {}, [&](HeapTuple row) {
    const char* name = NameStr(fields_of<FormData_pg_publication>(row).pubname);
    if (nearest == nullptr || edit_distance(typed, name) < edit_distance(typed, nearest)) {
      nearest = pstrdup(name);
    }
  });
  return nearest;
}

bool publishes_any_table(const Publication& publication) {
  const auto is_covered = [&](Oid table) {
    return publication.alltables || publishes_schema(publication.oid, get_rel_namespace(table));
  };
  return GetPublicationRelations(publication.oid, PUBLICATION_PART_ROOT) != NIL ||
         std::ranges::any_of(read_decoded_tables(), is_covered);
}

void check_publication(Findings& findings, const char* name) {
  const Publication* publication = GetPublicationByName(name, true);
  const char* quoted = quote_identifier(name);
  if (publication == nullptr) {
    const char* nearest = nearest_publication(name);
    const char* create = psprintf("CREATE PUBLICATION %s FOR TABLE ...;", quoted);
    findings.add(Severity::kError, name, psprintf("publication %s does not exist", quoted),
                 nearest == nullptr ? create
                                    : psprintf("The nearest name is %s. Otherwise: %s",
                                               quote_identifier(nearest), create));
  } else if (!publishes_any_table(*publication)) {
    findings.add(Severity::kWarning, name, psprintf("publication %s has no tables", quoted),
                 publication->alltables ? "CREATE TABLE ...;"
                                        : psprintf("ALTER PUBLICATION %s ADD TABLE ...;", quoted));
  }
}

void check_origins(Findings& findings, const Filters& filters) {
  for (size_t id = 0; id < filters.filtered_origins.size(); ++id) {
    if (filters.filtered_origins[id] && !SearchSysCacheExists1(REPLORIGIDENT, id)) {
      findings.add(Severity::kWarning, psprintf("%zu", id),
                   psprintf("entry \"%zu\" of \"filter-origins\" matches no origin", id),
                   "Use the numbers in pg_replication_origin.roident.");
    }
  }
}

void check_options(Findings& findings, const Options& options) {
  for (const Notice& warning : options.warnings) {
    findings.add(Severity::kWarning, "options", warning.message, warning.hint);
  }
  if (const auto foreign = first_foreign_token(options.snapshots)) {
    findings.add(Severity::kError, "after-snapshot",
                 psprintf("token %zu %s", foreign->number, foreign->problem), kForeignTokenHint);
  }
  if (const char* problem = read_hash_key(options.filters).problem) {
    findings.add(Severity::kError, kHashKeySetting,
                 psprintf("\"hash-columns\" needs a key from %s, but %s", kHashKeySetting, problem),
                 kHashKeyHint);
  }
  check_origins(findings, options.filters);
  if (!options.filters.publications) return;
  for (const std::string& name : *options.filters.publications) {
    check_publication(findings, name.c_str());
  }
}

}  // namespace

Datum check_function(FunctionCallInfo fcinfo) {
  Findings findings(fcinfo);
  const Options& options =
      read_options(option_list(fcinfo, 0), CurrentMemoryContext, Mistakes::kCollect);
  Preview& preview = Preview::make(options);
  if (NameGuard* guard = preview.pipeline().name_guard()) guard->report_nothing();
  check_server(findings);
  check_options(findings, options);
  check_entries(findings, preview);
  check_identities(findings, preview);
  return 0;
}

}  // namespace wal2json
