// wal2json verify

#include <nlohmann/json.hpp>

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/app/table_names.h"
#include "command/engine/verify/verifier.h"
#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

using verify::KeyValues;
using verify::Verdict;
using Document = nlohmann::ordered_json;

constexpr size_t kKeysShown = 10;

auto lists_in(const Verdict& verdict) {
  const auto& [missing, extra, different] = verdict.differences;
  return std::array{std::pair("missing", std::span(missing)), std::pair("extra", std::span(extra)),
                    std::pair("different", std::span(different))};
}

std::span<const KeyValues> first_of(std::span<const KeyValues> keys) {
  return keys.first(std::min(keys.size(), kKeysShown));
}

std::string words_for_difference(const Verdict& verdict) {
  std::string counts;
  std::string lines;
  for (const auto& [state, keys] : lists_in(verdict)) {
    add_item(counts, fmt::format("{} {}", keys.size(), state), ", ");
    for (const KeyValues& key : first_of(keys)) {
      std::vector<std::string> values;
      for (const auto& value : key) values.push_back(value.value_or("null"));
      lines += fmt::format("\n  {}: ({})=({})", state, fmt::join(verdict.key_columns, ", "),
                           fmt::join(values, ", "));
    }
  }
  return fmt::format("not equal, {}{}{}", verdict.has_more ? "at least " : "", counts, lines);
}

std::string words_for(const Verdict& verdict) {
  switch (verdict.kind) {
    case Verdict::Kind::kEqual: return "equal, " + count_of(verdict.rows, "row");
    case Verdict::Kind::kDifferent: return words_for_difference(verdict);
    case Verdict::Kind::kSkipped: return "skipped, as " + verdict.cause;
    default: return "not equal, as " + verdict.cause;
  }
}

Document document_for(const TableName& name, const Verdict& verdict) {
  const bool is_skipped = verdict.kind == Verdict::Kind::kSkipped;
  Document table{
      {"schema", name.schema},
      {"table", name.table},
      {"equal", is_skipped ? Document() : Document(verdict.kind == Verdict::Kind::kEqual)},
      {"rows", verdict.cause.empty() ? Document(verdict.rows) : Document()},
      {"cause", verdict.cause.empty() ? Document() : Document(verdict.cause)}};
  for (const auto& [state, keys] : lists_in(verdict)) {
    table[state] = Document::array();
    for (const KeyValues& key : first_of(keys)) {
      Document& object = table[state].emplace_back(Document::object());
      for (size_t index = 0; index < key.size(); ++index) {
        const std::optional<std::string>& value = key[index];
        object[verdict.key_columns[index]] = value ? Document(*value) : Document();
      }
    }
  }
  return table;
}

// Words are printed as they come, and JSON at the end.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {}

  void add(const TableName& name, const Verdict& verdict) {
    is_equal_ &= verdict.kind == Verdict::Kind::kEqual || verdict.kind == Verdict::Kind::kSkipped;
    if (as_json_) return tables_.push_back(document_for(name, verdict));
    print_answer(fmt::format("{}: {}\n", name.label(), words_for(verdict)));
  }

  void add(const ObjectDifference& object) {
    is_equal_ = false;
    objects_.push_back({{"kind", object.kind}, {"name", object.name}, {"state", object.state}});
    if (!as_json_) print_answer(fmt::format("{} {}: {}\n", object.kind, object.name, object.state));
  }

  // Gives the exit status.
  int finish() const {
    const Document all{{"equal", is_equal_}, {"tables", tables_}, {"objects", objects_}};
    if (as_json_) print_answer(all.dump(-1, ' ', false, Document::error_handler_t::replace) + '\n');
    return is_equal_ ? 0 : Error::kPermanent;
  }

 private:
  const bool as_json_;
  bool is_equal_ = true;
  Document tables_ = Document::array();
  Document objects_ = Document::array();
};

// A tree that is sent under its root's name is listed once for each partition.
std::vector<SelectedTable> tables_to_verify(Observer& source, const std::set<Oid>& named) {
  std::vector<SelectedTable> tables = source.tables();
  std::set<Oid> seen;
  std::erase_if(tables, [&](const SelectedTable& table) {
    return !seen.insert(table.sent_as).second || (!named.empty() && !named.contains(table.sent_as));
  });
  return tables;
}

Inspection inspect_current_rows(const Settings& settings) {
  if (settings.names_destination()) {
    Inspection inspection = inspect_destination(settings);
    if (!inspection.destination->abilities.keeps_history) {
      if (inspection.checkpoint.position != 0) return inspection;
      throw Error(Error::kPermanent, "the destination holds nothing yet");
    }
  }
  throw Error(Error::kUsage, "verify needs a destination that keeps current rows",
              "Give --to postgresql://HOST/DATABASE, --format delta with its --to, or -c.");
}

}  // namespace

// The options are those that the destination was filled with.
int run_verify(Settings settings) {
  const Inspection inspection = inspect_current_rows(settings);
  settings.slot = inspection.slot;
  Destination& destination = *inspection.destination;
  Connection sql = connect_to_slot(settings.address, settings.slot);
  check_same_database(sql, inspection);
  const std::set<Oid> named = tables_typed(sql, inspection.checkpoint, settings.tables);
  const std::unique_ptr<Source> source = open_source(settings);
  const std::unique_ptr<Observer> observer = source->observe(inspection.checkpoint);
  const std::vector<SelectedTable> tables = tables_to_verify(*observer, named);

  verify::Verifier verifier(*observer, destination);
  Report report(settings.as_json);
  std::set<Oid> different;
  for (const SelectedTable& table : tables) {
    const Verdict verdict = verifier.verify(table.sent_as);
    if (verdict.kind == Verdict::Kind::kDifferent) different.insert(table.sent_as);
    report.add(table.name_sent_as, verdict);
  }
  if (settings.has_whole_schema) {
    for (const ObjectDifference& object : destination.compare_other_objects()) report.add(object);
  }
  if (settings.repairs && !different.empty()) request_copies(destination, different);
  return report.finish();
}

}  // namespace wal2json::command
