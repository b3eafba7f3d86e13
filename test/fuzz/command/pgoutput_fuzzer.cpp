// pgoutput's protocol, and the literals in its values. The input is taken as each of them.

#include "command/model/literals.h"
#include "command/sources/pgoutput/numbering.h"
#include "command/sources/pgoutput/protocol.h"
#include "targets.h"
#include "wal2json/values/literal_quoting.h"

namespace wal2json::command::fuzz {
namespace {

void check_tuple(std::string_view input, const pgoutput::Tuple& tuple) {
  REQUIRE(tuple.size() <= kMaxColumns);
  for (size_t place = 0; place < tuple.size(); ++place)
    REQUIRE(is_slice_of(input, tuple.text(place)));
}

// Whatever its columns are, they get ascending numbers in a table of three, one of them dropped.
void check_numbers(const pgoutput::Relation& relation) {
  const pgoutput::Facts before{.width = 2,
                               .columns = {{.name = "a", .number = 1}, {.name = "b", .number = 2}}};
  const pgoutput::Facts after{.width = 3,
                              .columns = {{.name = "a", .number = 1}, {.name = "c", .number = 3}}};
  for (const pgoutput::Facts* later : {&after, static_cast<const pgoutput::Facts*>(nullptr)}) {
    const pgoutput::Numbering numbering = number_columns(relation, &before, later);
    REQUIRE(numbering.choices.size() == relation.columns.size());
    int previous = 0;
    for (const auto& choice : numbering.choices)
      REQUIRE(std::exchange(previous, choice.likeliest) < choice.likeliest);
  }
}

void check_message(std::string_view input) try {
  static pgoutput::Tuple old_row;
  static pgoutput::Tuple new_row;
  const pgoutput::Message message = parse_message(input, old_row, new_row);
  REQUIRE(pgoutput::is_commit(input) == std::holds_alternative<pgoutput::Commit>(message));
  REQUIRE(pgoutput::parse_begin(input).has_value() ==
          std::holds_alternative<pgoutput::Begin>(message));
  if (const auto* row = std::get_if<pgoutput::RowChange>(&message)) {
    REQUIRE(new_row.exists() == (row->action != Action::kDelete));
    check_tuple(input, old_row);
    check_tuple(input, new_row);
  } else if (const auto* logical = std::get_if<pgoutput::LogicalMessage>(&message)) {
    REQUIRE(is_slice_of(input, logical->prefix) && is_slice_of(input, logical->content));
    REQUIRE(pgoutput::is_outside_transactions(input) == !logical->is_transactional);
  } else if (const auto* relation = std::get_if<pgoutput::Relation>(&message)) {
    check_numbers(*relation);
  }
} catch (const Error& error) {
  REQUIRE(error.kind == Error::kPermanent);
}

// Items that are quoted as the server does it read back.
void check_items(char kind, const std::vector<std::string_view>& items) {
  wal2json::fuzz::TightBuffer text;
  text.put(kind == 'a' ? '{' : '(');
  for (const std::string_view item : items) {
    const size_t start = text.size();
    text.put(item);
    kind == 'a' ? quote_array_element(text, start) : quote_record_field(text, start);
    text.put(',');
  }
  text.close_list(kind == 'a' ? '}' : ')');
  size_t count = 0;
  for (Literal literal(kind, ',', text.view()); literal.next();) {
    if (literal.is_item()) REQUIRE(count < items.size() && literal.item() == items[count++]);
  }
  REQUIRE(count == items.size());
}

}  // namespace

void check_pgoutput(std::string_view input) {
  check_message(input);
  for (const char kind : {'a', 'c', 'r', 'm'}) {
    size_t steps = 0;
    for (Literal literal(kind, ',', input); literal.next();) REQUIRE(++steps <= 2 * input.size());
  }
  if (input.empty() || up_to_nul(input) != input) return;
  for (const char kind : {'a', 'c'}) check_items(kind, split(input, '|'));
}

}  // namespace wal2json::command::fuzz
