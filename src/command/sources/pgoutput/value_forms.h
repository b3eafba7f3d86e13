#pragma once

// Turns the text that the server has printed for a value into the JSON that the plugin writes.

#include <unordered_set>

#include "command/sources/pgoutput/facts.h"
#include "command/sources/pgoutput/tuple.h"
#include "command/sources/pgoutput/type_oids.h"

namespace wal2json::command::pgoutput {

// A type without its domains, and all that is asked of it for each value.
struct Shape {
  Oid type = 0;
  const TypeFacts* facts = nullptr;  // null for a plain type
  std::vector<const Shape*> parts;
  std::unordered_set<std::string_view> labels;
  bool can_be_nested = true;
  bool can_be_altered = false;     // it has labels or fields somewhere in it
  std::optional<int> money_scale;  // if it has money in it, and the server prints that wrongly

  bool is_json() const { return type == oids::kJson || type == oids::kJsonb; }

  // Whether a text has only the labels and the fields that this has.
  bool fits(std::string_view text) const;
};

// The shapes of one table's types. The facts must outlast it.
class Shapes {
 public:
  Shapes(const Facts& table, std::optional<int> money_scale)
      : table_(table), money_scale_(money_scale) {}

  const Shape& of(Oid type);

 private:
  const Facts& table_;
  const std::optional<int> money_scale_;
  std::map<Oid, Shape> shapes_;
};

// The value's text as the plugin has it, which differs from the server's only in money and "char".
// It may lie in `room`.
std::string_view true_text(const Shape& shape, std::string_view text, std::string& room);

// Any value but one of json or jsonb.
void put_format3_value(Buffer& out, const Shape& shape, std::string_view text,
                       bool big_numbers_as_string);

// As NestedWriter::write.
bool put_nested_value(Buffer& out, const Shape& shape, std::string_view text);

// Formats 1 and 2 go by the type as it is declared, so a domain's numbers are strings.
void put_classic_value(Buffer& out, Oid type, const Shape& shape, std::string_view text,
                       bool numbers_as_string);

}  // namespace wal2json::command::pgoutput
