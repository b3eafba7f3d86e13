#include "command/destinations/postgres/whole_schema.h"

#include <sstream>

#include "command/base/program.h"
#include "command/destinations/postgres/objects.h"

namespace wal2json::command::postgres {
namespace {

constexpr Oid kTypeCatalog = 1247;
constexpr Oid kClassCatalog = 1259;
constexpr Oid kConstraintCatalog = 2606;

// A password on a command line would be there for all to see, so it goes in a file of services.
// The program may have an older libpq, which refuses the keywords that it does not know.
Finished run_connected(std::vector<std::string> words, const Connection& like) {
  std::string service = "[wal2json]\n";
  for (const auto& [name, value] : like.keywords_for_same_server()) {
    if (value.empty() || name == "service" || name == "client_encoding") continue;
    if (!goes_without_saying(name, value)) service += fmt::format("{}={}\n", name, value);
  }
  const NamelessFile file(service);
  words.insert(words.begin() + 1, {"--no-password", "--dbname=service=wal2json"});
  return run_program(words, {{"PGSERVICEFILE", file.path()}});
}

struct ArchiveEntry {
  uint64_t number = 0;
  CatalogId id;
  std::string line;
  std::string description;  // the rest of that, which starts with its kind
  std::vector<uint64_t> dependencies;
};

std::string list_archive(const NamelessFile& archive, const char* flag) {
  const Finished listed =
      run_program({"pg_restore", "--list", flag, archive.path()}, {{"LC_ALL", "C"}});
  if (listed.status != 0) throw Error(Error::kPermanent, listed.errors);
  return listed.output;
}

// An entry's line starts with its number, a semicolon and its CatalogId.
std::vector<ArchiveEntry> parse_entries(const std::string& list) {
  std::vector<ArchiveEntry> entries;
  std::istringstream lines(list);
  constexpr std::string_view kDependsOn = ";\tdepends on:";
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kDependsOn) && !entries.empty()) {
      std::istringstream numbers(line.substr(kDependsOn.size()));
      for (uint64_t number = 0; numbers >> number;) entries.back().dependencies.push_back(number);
    } else if (!line.starts_with(';')) {
      ArchiveEntry& entry = entries.emplace_back(ArchiveEntry{.line = line});
      char semicolon = 0;
      std::istringstream words(line);
      words >> entry.number >> semicolon >> entry.id.first >> entry.id.second >> std::ws;
      std::getline(words, entry.description);
    }
  }
  return entries;
}

// Only a verbose list has the dependencies, and that is always of all sections.
std::vector<ArchiveEntry> entries_in(const NamelessFile& archive, Section section) {
  const char* flag = section == Section::kBeforeRows ? "--section=pre-data" : "--section=post-data";
  std::set<uint64_t> numbers;
  for (const ArchiveEntry& entry : parse_entries(list_archive(archive, flag)))
    numbers.insert(entry.number);
  std::vector<ArchiveEntry> entries = parse_entries(list_archive(archive, "--verbose"));
  std::erase_if(entries,
                [&](const ArchiveEntry& entry) { return !numbers.contains(entry.number); });
  return entries;
}

// These set a property of something else. A view that has to wait for a key is first made hollow,
// and later given its rule.
bool can_be_repeated(const ArchiveEntry& entry) {
  const std::string& kind = entry.description;
  return kind.starts_with("ACL ") || kind.starts_with("COMMENT ") ||
         kind.starts_with("ROW SECURITY ") ||
         (kind.starts_with("RULE ") && kind.find(" _RETURN ") != std::string::npos);
}

class Restoration {
 public:
  Restoration(Context& context, Section section) : context_(context), section_(section) {}

  void run(size_t jobs) {
    const Finished dumped =
        run_connected({"pg_dump", "--format=custom", "--schema-only", "--exclude-schema=wal2json",
                       "--no-publications", "--no-subscriptions", "--no-tablespaces", "--no-sync",
                       "--file=" + archive_.path()},
                      context_.source.sql());
    if (dumped.status != 0) throw Error(Error::kTransient, dumped.errors);
    in_source_ = context_.source.objects();
    leave_out_what_would_fire();
    // Indexes and triggers may need a function that has been made since the start.
    restore(Section::kBeforeRows, 1);
    if (section_ == Section::kAfterRows) {
      complete_definitions();
      restore(Section::kAfterRows, jobs);
    }
    note_brought();
  }

 private:
  std::set<std::string> keys_in_target() {
    std::set<std::string> keys;
    for (const auto& [id, object] : list_objects(context_.target.connection(), false))
      keys.insert(object.key());
    return keys;
  }

  void note_brought() {
    const std::set<std::string> present = keys_in_target();
    std::erase_if(context_.brought, [&](const std::string& key) { return !present.contains(key); });
    for (const auto& [id, object] : in_source_) {
      if (object.is_compared && !object.removal.empty() && present.contains(object.key()))
        context_.brought.insert(object.key());
    }
    context_.has_brought_more = true;
  }

  // It has fired in the source, whose stream has all that it did.
  void leave_out_what_would_fire() {
    const Result found = context_.source.ask(
        "SELECT tableoid, oid FROM pg_trigger WHERE tgenabled IN ('A', 'R') UNION ALL"
        " SELECT tableoid, oid FROM pg_rewrite WHERE ev_enabled IN ('A', 'R') UNION ALL"
        " SELECT tableoid, oid FROM pg_event_trigger WHERE evtenabled IN ('A', 'R')");
    for (int row = 0; row < found.rows(); ++row) {
      const auto object =
          in_source_.extract(CatalogId(found.number(row, "tableoid"), found.number(row, "oid")));
      if (object.empty() || section_ == Section::kBeforeRows) continue;
      warn(fmt::format("{} is not brought, as it would fire for the copied rows",
                       object.mapped().key()),
           "Create it in the target once you have cut over.");
    }
  }

  // pg_dump has these only inside CREATE TABLE and CREATE DOMAIN, which the command itself has run
  // for those that were made since the start.
  void complete_definitions() {
    const std::set<std::string> present = keys_in_target();
    std::vector<Oid> constraints;
    std::vector<Oid> created;
    for (const auto& [id, object] : in_source_) {
      if (id.first == kConstraintCatalog && object.is_compared && !present.contains(object.key()))
        constraints.push_back(id.second);
    }
    for (const auto& [oid, table] : context_.tables.all()) {
      if (table.is_created) created.push_back(oid);
    }
    const Result statements = context_.source.ask(fmt::format(
        R"(SELECT format('ALTER %s ADD CONSTRAINT %I %s', CASE WHEN contypid = 0
               THEN 'TABLE ' || conrelid::regclass ELSE 'DOMAIN ' || contypid::regtype END,
             conname, pg_get_constraintdef(oid)) AS sql
           FROM pg_constraint WHERE oid = ANY ('{{{}}}') AND contype = 'c' AND convalidated UNION ALL
           SELECT format('ALTER TABLE %s OWNER TO %s, %s FORCE ROW LEVEL SECURITY', oid::regclass,
             relowner::regrole, CASE WHEN NOT relforcerowsecurity THEN 'NO' END)
           FROM pg_class WHERE oid = ANY ('{{{}}}'))",
        fmt::join(constraints, ","), fmt::join(created, ",")));
    for (int row = 0; row < statements.rows(); ++row) {
      const std::string sql = statements.text(row, "sql");
      if (const Rejection rejection = context_.target.attempt(sql))
        warn(fmt::format("the target has refused {}: {}", sql, rejection->what()));
      context_.target.commit();
    }
  }

  void restore(Section part, size_t jobs) {
    const std::vector<ArchiveEntry> wanted = lacking(entries_in(archive_, part), part);
    if (wanted.empty()) return;
    inform(part == Section::kBeforeRows ? "restoring types, functions, tables and views"
                                        : "restoring indexes, constraints and triggers");
    std::string lines;
    for (const ArchiveEntry& entry : wanted) lines += entry.line + '\n';
    const NamelessFile list(lines);
    const Finished restored =
        run_connected({"pg_restore", "--use-list=" + list.path(), "--no-tablespaces",
                       fmt::format("--jobs={}", jobs), archive_.path()},
                      context_.target.connection());
    context_.target.read("SELECT");  // which throws if the target has gone meanwhile
    if (restored.status == 0) return;
    warn(fmt::format("pg_restore has not brought all of the schema:\n{}", restored.errors),
         "The end of each run with --until tries again. wal2json verify --whole-schema tells what "
         "differs.");
  }

  // Tables and types that the stream has told of are followed, and may have another name by now.
  bool is_followed(CatalogId id) const {
    const TargetTable* table =
        id.first == kClassCatalog ? context_.tables.find(id.second) : nullptr;
    return (table != nullptr && !table->is_view) ||
           (id.first == kTypeCatalog && context_.types.find(id.second) != nullptr);
  }

  // An entry with no row in a catalog, such as a grant, goes with what it depends on. It may also
  // be all that a kill has left undone.
  std::vector<ArchiveEntry> lacking(std::vector<ArchiveEntry> entries, Section part) {
    const std::set<std::string> in_target = keys_in_target();
    const auto done =
        part == Section::kBeforeRows ? Notes::Schema::kBeforeRows : Notes::Schema::kWhole;
    const bool is_first_time = context_.notes.restored < done;
    std::erase_if(entries, [&](const ArchiveEntry& entry) {
      const auto found = in_source_.find(entry.id);
      const auto depends_on = [&](const std::set<uint64_t>& numbers) {
        return std::ranges::any_of(entry.dependencies,
                                   [&](auto each) { return numbers.contains(each); });
      };
      if (found != in_source_.end() && found->second.key() == "extension wal2json") {
        plugin_.insert(entry.number);
        return true;
      }
      const bool is_object = entry.id.first != 0 && !can_be_repeated(entry);
      const bool is_wanted =
          is_object ? found != in_source_.end() && !is_followed(entry.id) &&
                          !in_target.contains(found->second.key())
                    : !depends_on(plugin_) &&
                          (is_first_time || depends_on(chosen_) || can_be_repeated(entry));
      if (is_wanted) chosen_.insert(entry.number);
      return !is_wanted;
    });
    return entries;
  }

  Context& context_;
  const Section section_;
  const NamelessFile archive_;
  std::map<CatalogId, DatabaseObject> in_source_;
  std::set<uint64_t> chosen_;
  std::set<uint64_t> plugin_;  // its extension, which the target does not need
};

}  // namespace

// Each prints a line such as "pg_dump (PostgreSQL) 15.4".
void check_dump_programs(SourceCatalog& source) {
  const int needed = source.sql().major();
  for (const char* program : {"pg_dump", "pg_restore"}) {
    const Finished answer = run_program({program, "--version"});
    int major = 0;
    std::string word;
    std::istringstream(answer.output) >> word >> word >> major;
    if (major >= needed) continue;
    throw Error(
        Error::kPermanent,
        fmt::format("--whole-schema needs {} {} or later, and {}", program, needed,
                    major == 0 ? "there is none in PATH"
                               : fmt::format("the one in PATH is of version {}", major)),
        fmt::format("Install PostgreSQL's client programs, as postgresql-client-{}.", needed));
  }
}

void restore_section(Context& context, Section section, size_t jobs) {
  Restoration(context, section).run(jobs);
}

}  // namespace wal2json::command::postgres
