#include "server/differential/random_options.h"

#include <map>

#include "support/random_values.h"
#include "support/random_workload.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

using Switches = std::map<std::string, bool>;

Switches random_switches(Random& random, int format, const Vocabulary& vocabulary) {
  Switches switches;
  for (const char* name :
       {"include-xids", "include-timestamp", "include-lsn", "include-origin", "include-schemas",
        "include-types", "include-typmod", "include-type-oids", "include-not-null",
        "include-default", "include-column-positions", "include-pk", "include-domain-data-type",
        "include-transaction", "pretty-print", "write-in-chunks"}) {
    if (!random.one_in(3)) switches[name] = !random.one_in(3);
  }

  // wal2json ignores include-typmod in format 2.
  if (format == 2) switches.erase("include-typmod");
  // Without types, its format 1 leaves "columnoptionals" empty.
  if (format == 1 && switches.contains("include-types") && !switches["include-types"]) {
    switches.erase("include-not-null");
  }
  // Before 2.6, its format 1 gives a primary key only under the default replica identity.
  if (format == 1 && !vocabulary.primary_key_is_identity) switches.erase("include-pk");
  return switches;
}

std::optional<std::string> spell(Random& random, bool value, Interface interface) {
  if (!value) return random.pick({"0", "off", "false", "False", "no", "F", "of"});
  if (interface == Interface::kReplication && random.one_in(4)) return std::nullopt;
  return random.pick({"1", "on", "true", "TRUE", "yes", "t", "Y"});
}

template <typename Entry>
std::string random_list(Random& random, Entry entry) {
  std::vector<std::string> entries(random.pick({0, 1, 1, 2, 2, 3, 6}));
  for (std::string& text : entries) text = entry();
  return join(entries, random.pick({",", ", ", " ,\t"}));
}

std::string table_entry(Random& random, const Vocabulary& vocabulary) {
  const auto part = [&](const std::string& name) {
    return random.one_in(4) ? "*" : backslashed(name, " \t\n\v\f\r,.*'\"\\");
  };
  const TableName& name = random.pick(vocabulary.tables);
  return join({part(name.schema), part(name.table)}, ".");
}

std::string prefix_entry(Random& random) {
  // wal2json has no way to name an empty prefix, or one with a space.
  const std::string& prefix = random.pick(RandomWorkload::prefixes());
  return prefix.empty() || prefix.find(' ') != std::string::npos ? "unused" : prefix;
}

Options random_filters(Random& random, const Vocabulary& vocabulary) {
  Options options;
  const auto maybe_add = [&](const char* name, auto entry) {
    while (random.one_in(6)) options.push_back({name, random_list(random, entry)});
  };
  maybe_add("actions", [&] { return random.pick({"insert", "update", "delete", "truncate"}); });
  maybe_add("add-tables", [&] { return table_entry(random, vocabulary); });
  maybe_add("filter-tables", [&] { return table_entry(random, vocabulary); });
  maybe_add("add-msg-prefixes", [&] { return prefix_entry(random); });
  maybe_add("filter-msg-prefixes", [&] { return prefix_entry(random); });
  maybe_add("filter-origins", [&] {
    return random.one_in(4) ? random.pick({"0", "999"}) : random.pick(vocabulary.origin_ids);
  });
  return options;
}

}  // namespace

Request random_request(Random& random, const Vocabulary& vocabulary) {
  Request request{.interface = random.pick({Interface::kSql, Interface::kReplication}),
                  .options = random_filters(random, vocabulary),
                  .settings = random_reader_settings(random)};
  const auto add_anywhere = [&](const Option& option) {
    Options& options = request.options;
    options.insert(options.begin() + random.between<ptrdiff_t>(0, std::ssize(options)), option);
  };

  const int format = random.between(1, 2);
  if (format == 2 || random.one_in(2)) add_anywhere({"format-version", std::to_string(format)});
  for (const auto& [name, value] : random_switches(random, format, vocabulary)) {
    add_anywhere({name, spell(random, value, request.interface)});
  }
  return request;
}

}  // namespace wal2json::test
