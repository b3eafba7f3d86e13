#include "command/sources/pgoutput/setup.h"

#include "command/model/value_text.h"
#include "command/sources/common/currency.h"
#include "command/sources/common/slot_source.h"

namespace wal2json::command::pgoutput {
namespace {

std::string publication_name(std::string_view kind, const std::string& slot) {
  constexpr size_t kLongestName = 63;
  constexpr size_t kDigits = 16;
  std::string name = fmt::format("wal2json_{}_{}", kind, slot);
  if (name.size() <= kLongestName) return name;
  return fmt::format("{}{:016x}", name.substr(0, kLongestName - kDigits), digest(slot));
}

void refuse_option(bool is_given, std::string_view name, std::string_view why,
                   const char* remedy = "Leave it out.") {
  if (!is_given) return;
  throw Error(Error::kUsage,
              fmt::format("option {} cannot be honoured with pgoutput: {}", in_quotes(name), why),
              remedy);
}

Options checked_options(const PluginOptions& given, const SourceSettings& settings,
                        const Connection& sql) {
  refuse_malformed_exclusions(given);
  Options options = given.parsed_strictly();
  refuse_option(given.has("after-snapshot"), "after-snapshot", "it has no snapshot tokens");
  refuse_option(options.mark_rows, "mark-rows", "only the plugin sends those messages");
  refuse_option(given.is_on("include-empty-transaction"), "include-empty-transaction",
                "the server leaves such transactions out");
  refuse_option(given.has("add-msg-prefixes") && sql.major() < 14, "add-msg-prefixes",
                "it sends logical messages only from PostgreSQL 14 on");
  refuse_option(!options.filters.hashed_columns.empty() && settings.hash_key.empty(),
                "hash-columns", "the command hashes the values, and has no key",
                "Add --hash-key-file.");
  refuse_option(settings.takes_snapshots && !options.include_schema_changes,
                options.format_version < 3 ? "schema-messages=off" : "include-schema-changes=off",
                "--snapshot must hear of the tables that join the publication");
  const std::string encoding = sql.parameter("client_encoding");
  if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    throw Error(Error::kUsage, "with pgoutput, the client encoding must be UTF8",
                "Take client_encoding out of the connection string.");
  }
  return options;
}

std::optional<int> unusual_scale(Connection& sql, const FormatTraits& traits) {
  const int scale = traits.fixes_settings ? scale_of_money(sql) : 2;
  return scale != 2 ? std::optional(scale) : std::nullopt;
}

}  // namespace

OwnPublications::OwnPublications(const std::string& slot)
    : changes(publication_name("changes", slot)), inserts(publication_name("inserts", slot)) {}

std::vector<std::string> publications_for(const Options& options, const std::string& slot) {
  const OwnPublications own(slot);
  return options.filters.publications.value_or(std::vector{own.changes, own.inserts});
}

Setup::Setup(const SourceSettings& settings, Connection& sql)
    : given(with_server_defaults(settings.options, sql)),
      options(checked_options(given, settings, sql)),
      traits(traits_of(options)),
      slot(settings.slot),
      major(sql.major()),
      takes_snapshots(settings.takes_snapshots),
      takes_any_bytes(sql.parameter("client_encoding") != "UTF8" && !sql.needs_utf8_checked()),
      publications(publications_for(options, slot)),
      queries(sql, publications, traits),
      hasher(settings.hash_key),
      transcoder(Transcoder::for_database(sql)),
      money_scale(unusual_scale(sql, traits)) {}

// Formats 1 and 2 follow the consumer's settings, but have bytea in hex under any.
std::string Setup::session_settings() const {
  return std::string(traits.fixes_settings ? kValueSettings : "SET bytea_output = hex;") +
         "SET jit = off; SET row_security = off; SET standard_conforming_strings = on";
}

}  // namespace wal2json::command::pgoutput
