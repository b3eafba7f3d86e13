#include "command/sources/pgoutput/value_forms.h"

#include "command/model/literals.h"
#include "command/sources/pgoutput/memory.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/json_text.h"
#include "wal2json/values/literal_quoting.h"
#include "wal2json/values/numeric.h"

namespace wal2json::command::pgoutput {
namespace {

char kind_of(const Shape& shape) {
  return shape.facts != nullptr ? shape.facts->kind : 'b';
}

Literal literal_of(const Shape& shape, std::string_view text) {
  return {shape.facts->kind, shape.facts->delimiter, text};
}

// Null for a field that the composite does not have.
const Shape* shape_of_item(const Shape& whole, size_t place) {
  if (kind_of(whole) != 'c') return whole.parts.front();
  return place < whole.parts.size() ? whole.parts[place] : nullptr;
}

bool is_number_type(Oid type) {
  using namespace oids;
  return type == kInt4 || type == kInt8 || type == kInt2 || type == kNumeric || type == kFloat8 ||
         type == kFloat4;
}

bool is_finite(std::string_view number) {
  return !number.empty() && is_digit(number.back());
}

// The C locale prints the count of the smallest unit as if those were cents: -$1,234.56.
int64_t units_in(std::string_view money) {
  uint64_t units = 0;
  for (const char byte : money) {
    if (is_digit(byte)) units = 10 * units + (byte - '0');
  }
  return static_cast<int64_t>(money.starts_with('-') ? -units : units);
}

// From 2026-01-01 09:30:00.25+00 BC to 2026-01-01T09:30:00.25+00:00 BC.
void put_json_time(Buffer& out, std::string_view text, std::string_view rest_of_zone) {
  const size_t space = text.find(' ');
  if (space == std::string_view::npos) return put_string(out, text);
  const size_t era = std::min(text.find(' ', space + 1), text.size());
  const size_t start = out.size();
  put_string(out, text.substr(0, era));
  out.data()[start + 1 + space] = 'T';
  out.drop(1);
  out.put(rest_of_zone);
  out.put(era < text.size() ? " BC\"" : "\"");
}

void put_as_string(Buffer& out, const Shape& shape, std::string_view text) {
  std::string room;
  put_string(out, true_text(shape, text, room));
}

// NOLINTBEGIN(misc-no-recursion): the server bounds how deeply types nest
void put_true_amounts(Buffer& out, const Shape& shape, std::string_view text) {
  if (!shape.money_scale) return out.put(text);
  if (shape.facts == nullptr) return put_amount(out, units_in(text), *shape.money_scale);
  const auto quote = kind_of(shape) == 'a'   ? quote_array_element
                     : kind_of(shape) == 'c' ? quote_record_field
                                             : quote_range_bound;
  size_t place = 0;
  for (Literal literal = literal_of(shape, text); literal.next();) {
    const Shape* part = literal.is_item() ? shape_of_item(shape, place++) : nullptr;
    if (!literal.is_item()) {
      out.put(literal.mark());
    } else if (const std::optional<std::string_view> item = literal.item()) {
      const size_t start = out.size();
      part != nullptr ? put_true_amounts(out, *part, *item) : out.put(*item);
      quote(out, start);
    } else if (kind_of(shape) == 'a') {
      out.put("NULL");
    }
  }
}

class StructureWriter {
 public:
  StructureWriter(Buffer& out, bool big_numbers_as_string)
      : out_(out), big_numbers_as_string_(big_numbers_as_string) {}

  // Gives false on an array that does not count from 1, and on a composite with other fields.
  bool put(const Shape& shape, std::string_view text) const {
    if (kind_of(shape) == 'a') return put_array(shape, text);
    if (kind_of(shape) == 'c') return put_composite(shape, text);
    put_scalar(shape, text);
    return true;
  }

 private:
  bool put_item(const Shape& shape, std::optional<std::string_view> item) const {
    if (item) return put(shape, *item);
    out_.put("null");
    return true;
  }

  bool put_array(const Shape& shape, std::string_view text) const {
    if (!text.starts_with('{')) return false;
    for (Literal literal = literal_of(shape, text); literal.next();) {
      if (!literal.is_item()) {
        out_.put(literal.mark() == '{' ? '[' : literal.mark() == '}' ? ']' : ',');
      } else if (!put_item(*shape.parts.front(), literal.item())) {
        return false;
      }
    }
    return true;
  }

  bool put_composite(const Shape& shape, std::string_view text) const {
    size_t place = 0;
    out_.put('{');
    for (Literal literal = literal_of(shape, text); literal.next() && !shape.parts.empty();) {
      if (!literal.is_item()) continue;
      if (place == shape.parts.size()) return false;
      put_string(out_, shape.facts->parts[place].field);
      out_.put(':');
      if (!put_item(*shape.parts[place++], literal.item())) return false;
      out_.put(',');
    }
    out_.close_list('}');
    return place == shape.parts.size();
  }

  void put_scalar(const Shape& shape, std::string_view text) const {
    if (shape.type == oids::kBool) return out_.put_bool(text == "t");
    if (shape.type == oids::kTimestamp) return put_json_time(out_, text, "");
    if (shape.type == oids::kTimestamptz) return put_json_time(out_, text, ":00");
    const bool is_big = shape.type == oids::kInt8 || shape.type == oids::kNumeric;
    if (is_number_type(shape.type) && is_finite(text) && !(is_big && big_numbers_as_string_)) {
      return out_.put(text);
    }
    put_as_string(out_, shape, text);
  }

  Buffer& out_;
  const bool big_numbers_as_string_;
};

}  // namespace

bool Shape::fits(std::string_view text) const {
  if (!can_be_altered) return true;
  if (facts->kind == 'e') return labels.contains(text);
  size_t place = 0;
  for (Literal literal = literal_of(*this, text); literal.next();) {
    if (!literal.is_item()) continue;
    const Shape* part = shape_of_item(*this, place++);
    const std::optional<std::string_view> item = literal.item();
    if (item && (part == nullptr || !part->fits(*item))) return false;
  }
  return facts->kind != 'c' || place == std::max<size_t>(parts.size(), 1);
}

// An element that is an array itself would read back as one more dimension.
const Shape& Shapes::of(Oid type) {
  type = table_.base_of(type);
  const auto [entry, is_new] = shapes_.try_emplace(type, Shape{type, table_.type(type)});
  Shape& shape = entry->second;
  if (!is_new) return shape;
  if (type == oids::kMoney) shape.money_scale = money_scale_;
  shape.can_be_nested = !shape.is_json() && type != oids::kInt2Vector && type != oids::kOidVector;
  if (shape.facts == nullptr) return shape;
  const char kind = shape.facts->kind;
  shape.can_be_altered = kind == 'e' || kind == 'c';
  for (const TypeFacts::Label& label : shape.facts->labels) shape.labels.insert(label.name);
  for (const TypeFacts::Part& each : shape.facts->parts) {
    const Shape& part = *shape.parts.emplace_back(&of(each.type));
    shape.can_be_altered |= part.can_be_altered;
    if (part.money_scale) shape.money_scale = part.money_scale;
    if (kind == 'a' || kind == 'c') shape.can_be_nested &= part.can_be_nested;
    if (kind == 'a' && kind_of(part) == 'a') shape.can_be_nested = false;
  }
  return shape;
}
// NOLINTEND(misc-no-recursion)

// Before 15 the server gives a "char" above 127 as it is, which is not valid text.
std::string_view true_text(const Shape& shape, std::string_view text, std::string& room) {
  if (shape.type == oids::kChar && text.size() == 1 && !is_ascii(text)) {
    return room = fmt::format("\\{:o}", static_cast<uint8_t>(text.front()));
  }
  if (!shape.money_scale) return text;
  HeapBuffer out;
  put_true_amounts(out, shape, text);
  return room = out.view();
}

void put_format3_value(Buffer& out, const Shape& shape, std::string_view text,
                       bool big_numbers_as_string) {
  const size_t start = out.size();
  if (shape.can_be_nested && StructureWriter(out, big_numbers_as_string).put(shape, text)) return;
  out.truncate(start);
  put_as_string(out, shape, text);
}

// A jsonb value has only one spelling, so only a null is not read back exactly.
bool put_nested_value(Buffer& out, const Shape& shape, std::string_view text) {
  const size_t start = out.size();
  const bool is_exact = put_nested_json(out, text);
  return shape.type == oids::kJsonb ? !out.view().substr(start).starts_with('n') : is_exact;
}

void put_classic_value(Buffer& out, Oid type, const Shape& shape, std::string_view text,
                       bool numbers_as_string) {
  if (type == oids::kBool) return out.put_bool(text == "t");
  if (type == oids::kBytea) return put_string(out, text.substr(std::min<size_t>(2, text.size())));
  if (numbers_as_string || (!is_number_type(type) && type != oids::kOid)) {
    return put_as_string(out, shape, text);
  }
  out.put(is_finite(text) ? text : "null");
}

}  // namespace wal2json::command::pgoutput
