// wal2json check

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/pg/slots.h"
#include "command/sources/wal2json/pins.h"
#include "command/sources/wal2json/preflight.h"

namespace wal2json::command {
namespace {

void print_finding(std::string_view severity, std::string_view message, std::string_view hint) {
  print_answer(fmt::format("{}: {}\n", severity, message));
  if (!hint.empty()) print_answer(fmt::format("  hint: {}\n", hint));
}

}  // namespace

// With a destination, an entry is no mistake if it still withholds something under an earlier name.
int run_check(const Settings& settings) {
  const Inspection inspection =
      settings.names_destination() ? inspect_destination(settings) : Inspection();
  const Pins& pins = inspection.checkpoint.pins;
  PinReports unwanted;
  Connection sql = connect_to_slot(settings.address, settings.slot);
  unwanted.listen_to(sql);
  int errors = check_replication(sql, print_finding);
  const std::optional<Extension> extension = Extension::find(sql);
  if (!extension) throw Extension::absence(sql, "the check");
  PluginOptions options = with_server_defaults(settings.options, sql);
  refuse_malformed_exclusions(options);
  if (!pins.empty()) options = with_pins(options, pins);
  if (extension->check(sql, options, print_finding) > 0) return Error::kPermanent;
  errors += check_right_to_copy(sql, *extension, options, print_finding);
  check_failover(sql, print_finding);
  if (inspection.destination) errors += inspection.destination->check(print_finding);
  if (errors > 0) return Error::kPermanent;
  inform("no errors; the options select " +
         count_of(extension->tables(sql, options).size(), "table"));
  return 0;
}

}  // namespace wal2json::command
