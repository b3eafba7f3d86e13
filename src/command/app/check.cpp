// wal2json check

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/pg/slots.h"
#include "command/sources/common/server_checks.h"

namespace wal2json::command {
namespace {

void print_finding(std::string_view severity, std::string_view message, std::string_view hint) {
  print_answer(fmt::format("{}: {}\n", severity, message));
  if (!hint.empty()) print_answer(fmt::format("  hint: {}\n", hint));
}

}  // namespace

int run_check(const Settings& settings) {
  const Inspection inspection =
      settings.names_destination() ? inspect_destination(settings) : Inspection();
  Connection sql = connect_to_slot(settings.address, settings.slot);
  int errors = check_replication(sql, print_finding);
  const Source::Examination found =
      open_source(settings)->examine(inspection.checkpoint, print_finding);
  errors += found.errors;
  check_failover(sql, print_finding);
  if (inspection.destination) errors += inspection.destination->check(print_finding);
  if (errors > 0) return Error::kPermanent;
  inform("no errors; the options select " + count_of(found.tables, "table"));
  return 0;
}

}  // namespace wal2json::command
