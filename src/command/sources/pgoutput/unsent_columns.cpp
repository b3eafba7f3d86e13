#include "command/sources/pgoutput/unsent_columns.h"

#include "command/sources/pgoutput/table_reader.h"

namespace wal2json::command::pgoutput {

std::vector<std::string> computable_columns(const Context& context, const Facts& table) {
  const auto is_sent_as_it_is = [&](int number) {
    return table.column(number) != nullptr && table.column(number)->treatment == Treatment::kSend;
  };
  std::vector<std::string> names;
  for (const ColumnFacts& column : table.columns) {
    if (context.setup.cannot_send(column) &&
        !is_concealed(context.policy.pinned_treatment(table.oid, column.number)) &&
        std::ranges::all_of(column.sources, is_sent_as_it_is)) {
      names.push_back(column.name);
    }
  }
  return names;
}

UnsentColumns describe_unsent_columns(const Context& context, Oid table) {
  UnsentColumns unsent;
  const Catalog& catalog = context.watch.latest();
  const Facts* facts = catalog.find(table);
  if (facts == nullptr) return unsent;
  for (const ColumnFacts& column : facts->columns) {
    if (column.treatment == Treatment::kSend) unsent.sent.push_back(column.number);
  }
  const std::vector<std::string> names = computable_columns(context, *facts);
  if (names.empty()) return unsent;
  // A parent needs them too, even if it is not in the stream.
  Facts alone = *facts;
  alone.sent_as = table;
  Outline outline(catalog, std::make_shared<const Facts>(std::move(alone)), context.setup.traits);
  outline.append_unsent(names);
  const TableSchema schema =
      TableSchema::parse(TableReader(context.setup, std::move(outline)).description());
  unsent.columns.assign(schema.columns.end() - std::ssize(names), schema.columns.end());
  unsent.version = schema.record;
  return unsent;
}

}  // namespace wal2json::command::pgoutput
