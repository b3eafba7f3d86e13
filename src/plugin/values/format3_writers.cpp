#include "plugin/values/format3_writers.h"

#include "plugin/server/catalog.h"
#include "plugin/values/array_reader.h"
#include "plugin/values/numbers.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/datetime.h"
#include "wal2json/values/json_text.h"
#include "wal2json/values/jsonb.h"

namespace wal2json {

class Format3Writers::Part {
 public:
  // Returns false on an array that does not count from 1, since JSON would lose its bounds.
  virtual bool write(Buffer& out, Value value) const = 0;

 protected:
  ~Part() = default;
};

namespace {

using Part = Format3Writers::Part;

class ScalarPart final : public Part {
 public:
  explicit ScalarPart(const ValueWriter& writer) : writer_(writer) {}

  bool write(Buffer& out, Value value) const override {
    writer_.write(out, value);
    return true;
  }

 private:
  const ValueWriter& writer_;
};

class ArrayPart final : public Part {
 public:
  ArrayPart(const Part& element, ElementStorage storage) : element_(element), storage_(storage) {}

  bool write(Buffer& out, Value value) const override {
    ArrayReader array(value, storage_);
    if (!array.counts_from_one()) return false;
    bool whole = true;
    array.put(out, {'[', ']', "null"},
              [&](Value item) { whole = whole && element_.write(out, item); });
    return whole;
  }

 private:
  const Part& element_;
  ElementStorage storage_;
};

struct Field {
  Fragment label;
  const Part* part = nullptr;  // null for a dropped field
};

class CompositePart final : public Part {
 public:
  CompositePart(TupleDesc descriptor, std::span<const Field> fields)
      : descriptor_(descriptor), fields_(fields) {}

  bool write(Buffer& out, Value value) const override {
    bool whole = true;
    out.put('{');
    for_each_field(value, descriptor_, [&](size_t index, std::optional<Value> field) {
      out.put(fields_[index].label);
      if (field) {
        whole = whole && fields_[index].part->write(out, *field);
      } else {
        out.put("null");
      }
      out.put(',');
    });
    out.close_list('}');
    return whole;
  }

 private:
  TupleDesc descriptor_;
  std::span<const Field> fields_;
};

class StructureOrLiteral final : public ValueWriter {
 public:
  StructureOrLiteral(const Part& structure, const ValueWriter& literal)
      : structure_(structure), literal_(literal) {}

  void write(Buffer& out, Value value) const override {
    const size_t start = out.size();
    if (structure_.write(out, value)) return;
    out.truncate(start);
    literal_.write(out, value);
  }

 private:
  const Part& structure_;
  const ValueWriter& literal_;
};

struct NestedJson final : NestedWriter {
  bool write(Buffer& out, Value value) const override {
    return put_nested_json(out, bytes_of(value));
  }
};

struct NestedJsonb final : NestedWriter {
  bool write(Buffer& out, Value value) const override {
    const size_t start = out.size();
    if (!put_jsonb(out, bytes_of(value))) out.put("null");
    return out.data()[start] != 'n';  // null, whether its own or a stand-in
  }
};

constexpr NestedJson kNestedJson;
constexpr NestedJsonb kNestedJsonb;

void put_json_timestamp(Buffer& out, Value value) {
  put_timestamp(out, DatumGetTimestamp(value), TimeStyle::kJson);
}

void put_utc_timestamp(Buffer& out, Value value) {
  put_timestamptz(out, DatumGetTimestampTz(value), 0, TimeStyle::kJson);
}

Fragment label_of(std::string_view name, Buffer& scratch, Arena& arena) {
  scratch.clear();
  put_string(scratch, name);
  scratch.put(':');
  return scratch.take(arena);
}

bool is_array(Oid type) {
  return OidIsValid(get_element_type(type));
}

}  // namespace

ColumnWriter Format3Writers::for_column(Oid type) {
  type = getBaseType(type);
  if (type == JSONOID) return {&forms_.fastest(type), &kNestedJson};
  if (type == JSONBOID) return {&forms_.fastest(type), &kNestedJsonb};
  if (!is_array(type) && !type_is_rowtype(type)) return {&scalar(type)};

  const TextForm& literal = forms_.fastest(type);
  const Part* structure = part(type);
  if (structure == nullptr) return {&literal};
  return {&arena_.make<StructureOrLiteral>(*structure, literal)};
}

const ValueWriter& Format3Writers::scalar(Oid type) {
  if (type == BOOLOID) return kUnquoted<put_json_bool>;
  if (type == TIMESTAMPOID) return kPlainText<put_json_timestamp>;
  if (type == TIMESTAMPTZOID) return kPlainText<put_utc_timestamp>;
  const bool as_string = options_.big_numbers_as_string && (type == INT8OID || type == NUMERICOID);
  const ValueWriter* number = as_string ? nullptr : number_writer<NonFinite::kString>(type);
  return number != nullptr ? *number : forms_.fastest(type);
}

// NOLINTBEGIN(misc-no-recursion): the server's stack check bounds it
const Part* Format3Writers::part(Oid type) {
  check_stack_depth();
  type = getBaseType(type);
  if (cannot_be_nested(type)) return nullptr;
  if (is_array(type)) return array(get_element_type(type));
  if (type_is_rowtype(type)) {
    return composites_.find_or_make(type, [this](TupleDesc fields) { return composite(fields); });
  }
  return &arena_.make<ScalarPart>(scalar(type));
}

const Part* Format3Writers::array(Oid element) {
  // An element that is an array itself would read back as one more dimension.
  const Part* writer = is_array(getBaseType(element)) ? nullptr : part(element);
  if (writer == nullptr) return nullptr;
  return &arena_.make<ArrayPart>(*writer, ElementStorage(read_type(element)));
}

const Part* Format3Writers::composite(TupleDesc descriptor) {
  const auto fields = arena_.make_array<Field>(static_cast<size_t>(descriptor->natts));
  for (size_t index = 0; index < fields.size(); ++index) {
    const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, static_cast<int>(index));
    if (attribute->attisdropped) continue;
    fields[index] = {label_of(NameStr(attribute->attname), forms_.scratch(), arena_),
                     part(attribute->atttypid)};
    if (fields[index].part == nullptr) return nullptr;
  }
  return &arena_.make<CompositePart>(descriptor, fields);
}
// NOLINTEND(misc-no-recursion)

}  // namespace wal2json
