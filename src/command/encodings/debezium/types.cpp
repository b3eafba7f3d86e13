#include "command/encodings/debezium/types.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace wal2json::command::debezium {
namespace {

// clang-format off
enum BuiltIn : Oid {
  kBool = 16, kBytea = 17, kInt8 = 20, kInt2 = 21, kInt4 = 23, kText = 25, kOid = 26, kJson = 114,
  kXml = 142, kPoint = 600, kLseg = 601, kPath = 602, kBox = 603, kPolygon = 604, kLine = 628,
  kFloat4 = 700, kFloat8 = 701, kCircle = 718, kMoney = 790, kBpchar = 1042, kVarchar = 1043,
  kDate = 1082, kTime = 1083, kTimestamp = 1114, kTimestamptz = 1184, kInterval = 1186,
  kTimetz = 1266, kBit = 1560, kVarbit = 1562, kNumeric = 1700, kUuid = 2950, kTsvector = 3614,
  kJsonb = 3802,
};
// clang-format on

constexpr std::string_view kEpoch = "1970-01-01T00:00:00";

constexpr std::string_view kUnavailableUuid = R"("b68a35a7-17ad-35b3-af2a-ae46edb4545a")";

// Without the brackets.
std::string unavailable_numbers(std::string_view ending = "") {
  std::string numbers;
  for (const char byte : kUnavailable) add_item(numbers, fmt::format("{}{}", int{byte}, ending));
  return numbers;
}

Schema logical(const Schema& schema, std::string_view name, int version = 1) {
  return schema.named(fmt::format("io.debezium.{}", name), version);
}

Schema logical(std::string_view type, std::string_view name) {
  return logical(Schema::of(type), name);
}

Schema with_parameter(const Schema& schema, std::string_view name, std::string_view value) {
  return schema.with("parameters", fmt::format(R"({{"{}":{}}})", name, json::quote(value)));
}

std::string converted(Converter* convert, std::string_view text, int modifier) {
  std::string value;
  return convert(value, json::quote(text), modifier) ? value : "";
}

// `zero` is written as the server would.
Type make_type(Schema schema, Converter* convert, std::string_view zero, int modifier = 0) {
  const std::string value = converted(convert, zero, modifier);
  return {std::move(schema), convert, modifier, value, value};
}

Type text_type(Schema schema, std::string_view computed_default = "") {
  return {.schema = std::move(schema), .computed_default = json::quote(computed_default)};
}

Type without_defaults(Type type) {
  type.computed_default.clear();
  return type;
}

// The numbers in a name such as numeric(12,2) or timestamp(3) with time zone.
std::vector<int> modifiers_in(std::string_view name) {
  std::vector<int> modifiers;
  for (size_t mark = name.find('('); mark != std::string_view::npos;
       mark = name.find(',', mark + 1)) {
    std::from_chars(name.begin() + mark + 1, name.end(), modifiers.emplace_back());
  }
  return modifiers;
}

Type decimal_type(std::optional<int> precision, std::optional<int> scale, Style style) {
  constexpr int kLargestScale = 1000;  // as in the server
  if (scale) scale = std::clamp(*scale, -kLargestScale, kLargestScale);
  if (style == Style::kPlain) {
    const int places = std::max(scale.value_or(0), 0);
    const std::string zero = fmt::format("{}{}", places > 0 ? "0." : "0", std::string(places, '0'));
    return make_type(Schema::of("string"), put_decimal_text, zero, places);
  }
  if (!scale) {
    const Schema parts =
        struct_of({Schema::of("int32").required("scale"), Schema::of("bytes").required("value")});
    const Schema schema =
        logical(parts, "data.VariableScaleDecimal").with("doc", R"("Variable scaled decimal")");
    Type type = make_type(schema, put_variable_decimal, "0");
    type.unavailable = fmt::format(R"({{"scale":0,"value":{}}})", unavailable_bytes());
    return type;
  }
  std::string parameters = fmt::format(R"({{"scale":"{})", *scale);
  if (precision) parameters += fmt::format(R"(","connect.decimal.precision":"{})", *precision);
  const Schema schema = Schema::of("bytes").named("org.apache.kafka.connect.data.Decimal", 1);
  return make_type(schema.with("parameters", parameters + "\"}"), put_decimal, "0", *scale);
}

Type bits_type(int length) {
  if (length == 1) return make_type(Schema::of("boolean"), put_boolean, "f");
  const Schema schema =
      with_parameter(logical("bytes", "data.Bits"), "length", fmt::to_string(length));
  return make_type(schema, put_bits, "");
}

std::optional<Type> time_type(Oid oid, int precision, Style style) {
  const bool is_coarse = precision <= 3;
  const auto either = [&](Schema schema, Converter* number, Converter* text,
                          std::string_view zero) {
    if (style == Style::kPlain) return make_type(Schema::of("string"), text, zero);
    return make_type(std::move(schema), number, zero, precision);
  };
  switch (oid) {
    case kDate: return either(logical("int32", "time.Date"), put_days, put_iso_date, "1970-01-01");
    case kTime:
      return either(is_coarse ? logical("int32", "time.Time") : logical("int64", "time.MicroTime"),
                    put_time, put_text, "00:00:00");
    case kTimestamp:
      return either(logical("int64", is_coarse ? "time.Timestamp" : "time.MicroTimestamp"),
                    put_timestamp, put_iso_timestamp, kEpoch);
    case kInterval:
      return either(logical("int64", "time.MicroDuration"), put_duration, put_iso_interval, "PT0S");
    case kTimetz:
      return without_defaults(make_type(logical("string", "time.ZonedTime"), put_zoned_time, "0"));
    case kTimestamptz: {
      Type type = make_type(logical("string", "time.ZonedTimestamp"), put_zoned_timestamp, kEpoch,
                            precision);
      type.zero = converted(put_zoned_timestamp, kEpoch, 0);
      return type;
    }
    default: return std::nullopt;
  }
}

Schema shape(std::string_view name, const Schema& fields, std::string_view doc, int version = 1) {
  return logical(fields, fmt::format("data.geometry.{}", name), version)
      .with("doc", json::quote(doc));
}

Schema map_of(const Schema& keys, const Schema& values) {
  return {
      fmt::format(R"("type":"map","keys":{},"values":{})", keys.text(false), values.text(false))};
}

Type geometry_type(Converter* convert, std::string_view zero) {
  const Schema text = Schema::of("string");
  const Schema fields =
      struct_of({Schema::of("bytes").required("wkb"), Schema::of("int32").optional("srid"),
                 map_of(text, text).optional("extensions")});
  Type type = without_defaults(make_type(shape("Geometry", fields, "Geometry", 2), convert, zero));
  type.unavailable =
      fmt::format(R"({{"wkb":{},"srid":null,"extensions":null}})", unavailable_bytes());
  return type;
}

Type geography_type(std::string_view zero) {
  const Schema fields =
      struct_of({Schema::of("bytes").required("wkb"), Schema::of("int32").optional("srid")});
  Type type =
      without_defaults(make_type(shape("Geography", fields, "Geography"), put_geography, zero));
  type.unavailable = fmt::format(R"({{"wkb":{},"srid":null}})", unavailable_bytes());
  return type;
}

std::optional<Type> geometric_type(Oid oid) {
  const auto number = [](std::string_view name) { return Schema::of("double").required(name); };
  const Schema bytes = Schema::of("bytes");
  const std::string srid = Schema::of("int32").optional("srid");
  const Schema point =
      shape("Point", struct_of({number("x"), number("y"), bytes.optional("wkb"), srid}),
            "Geometry (POINT)");
  constexpr std::string_view kZero = "0,0,0,0";
  const auto type = [&](Schema schema, Converter* convert) {
    return without_defaults(make_type(std::move(schema), convert, kZero));
  };
  switch (oid) {
    case kPoint: return type(point, put_point);
    case kLine:
      return type(
          shape("Line", struct_of({number("a"), number("b"), number("c")}), "Geometry (LINE)"),
          put_line);
    case kCircle:
      return type(shape("Circle", struct_of({point.required("center"), number("radius")}),
                        "Geometry (CIRCLE)"),
                  put_circle);
    case kLseg: return geometry_type(put_segment, kZero);
    case kBox: return geometry_type(put_box, kZero);
    case kPath: return geometry_type(put_path, kZero);
    case kPolygon: return geometry_type(put_polygon, kZero);
    default: return std::nullopt;
  }
}

// A composite that format 3 sends as a literal stays a JSON string, in an array too.
bool put_composite(std::string& out, std::string_view value, int) {
  return put_json(out, value, 0);
}

Type json_type(Converter* convert) {
  Type type = text_type(logical("string", "data.Json"), "{}");
  type.convert = convert;
  return type;
}

Type vector_type(std::string_view name, std::string_view element) {
  const Schema array{fmt::format(R"("type":"array","items":{})", Schema::of(element).text(false))};
  return {.schema = logical(array, name),
          .convert = put_vector,
          .zero = "[]",
          .unavailable = fmt::format("[{}]", unavailable_numbers(".0"))};
}

Type sparse_vector_type() {
  const Schema index = Schema::of("int16");
  const Schema parts = struct_of(
      {index.required("dimensions"), map_of(index, Schema::of("double")).required("vector")});
  return {
      .schema = logical(parts, "data.SparseDoubleVector").with("doc", R"("Sparse double vector")"),
      .convert = put_sparse_vector,
      .zero = R"({"dimensions":0,"vector":[]})"};
}

// An extension's type has no fixed OID, and may be in any schema.
Type extension_type(std::string_view name) {
  constexpr std::string_view kEmptyGeometry = "010700000000000000";
  if (name.ends_with(')')) name = name.substr(0, name.rfind('('));
  name.remove_prefix(name.rfind('.') + 1);
  if (name == "ltree") return {logical("string", "data.Ltree")};
  if (name == "geometry") return geometry_type(put_postgis_geometry, kEmptyGeometry);
  if (name == "geography") return geography_type(kEmptyGeometry);
  if (name == "vector") return vector_type("data.DoubleVector", "double");
  if (name == "halfvec") return vector_type("data.FloatVector", "float");
  if (name == "sparsevec") return sparse_vector_type();
  if (name != "hstore") return {};
  return without_defaults(make_type(logical("string", "data.Json"), put_hstore, ""));
}

Type base_type(Oid oid, std::string_view name, int money_scale, Style style) {
  const std::vector<int> modifiers = modifiers_in(name);
  const auto first_or = [&](int usual) { return modifiers.empty() ? usual : modifiers.front(); };
  switch (oid) {
    case kBool: return make_type(Schema::of("boolean"), put_boolean, "f");
    case kInt2: return make_type(Schema::of("int16"), put_integer, "0");
    case kInt4: return make_type(Schema::of("int32"), put_integer, "0");
    case kInt8: return make_type(Schema::of("int64"), put_integer, "0");
    case kOid: return without_defaults(make_type(Schema::of("int64"), put_integer, "0"));
    case kFloat4: return make_type(Schema::of("float"), put_float, "0");
    case kFloat8: return make_type(Schema::of("double"), put_float, "0");
    case kMoney: return without_defaults(decimal_type({}, money_scale, style));
    case kNumeric:
      if (modifiers.empty()) return without_defaults(decimal_type({}, {}, style));
      return decimal_type(modifiers.front(), modifiers.back(), style);
    case kText:
    case kBpchar:
    case kVarchar: return text_type(Schema::of("string"));
    case kBytea: return {Schema::of("bytes"), put_bytes};
    case kBit:
    case kVarbit: return bits_type(first_or(std::numeric_limits<int>::max()));
    case kJson:
    case kJsonb: return json_type(put_json);
    case kXml: return text_type(logical("string", "data.Xml"));
    case kUuid:
      return text_type(logical("string", "data.Uuid"), "00000000-0000-0000-0000-000000000000");
    case kTsvector: return {logical("string", "data.Tsvector")};
    default:
      if (auto time = time_type(oid, std::max(first_or(6), 0), style)) return *time;
      if (auto geometric = geometric_type(oid)) return *geometric;
      return extension_type(name);
  }
}

Type enum_type(const std::vector<std::string>& labels) {
  std::string allowed;
  for (const std::string& label : labels) allowed += "," + label;
  allowed.erase(0, 1);
  return text_type(with_parameter(logical("string", "data.Enum"), "allowed", allowed));
}

// Format 3 sends an array of json, or of arrays, as a literal, whose elements are texts.
Type array_type(Type element) {
  if (element.is_array) element = {};
  if (element.convert == put_json) element.convert = put_text;
  if (element.convert == put_box) element.delimiter = ';';
  if (element.convert == put_postgis_geometry || element.convert == put_geography)
    element.delimiter = ':';
  element.is_array = true;
  return without_defaults(std::move(element));
}

// The type's name without its modifier or quotes, or one word for those that convert as they read.
std::string kind_of_type(std::string_view name) {
  std::string kind(name);
  if (const size_t open = kind.rfind('('); open != std::string::npos)
    kind.erase(open, kind.find(')', open) - open + 1);
  std::erase(kind, '"');
  for (const char* number :
       {"smallint", "integer", "bigint", "numeric", "real", "double precision"}) {
    if (kind == number) return "number";
  }
  if (kind == "character varying" || kind == "character" || kind == "bpchar") return "text";
  return kind == "bit varying" ? "bit" : kind;
}

// The server does not show the cast from the constant's type to the column's, which may do
// anything.
bool keeps_its_text(std::string_view from, std::string_view to) {
  const std::string source = kind_of_type(from);
  const std::string target = kind_of_type(to);
  if (target == "text") return source == "text" || source == "number" || source == "boolean";
  return source == target || (source == "date" && target.starts_with("timestamp"));
}

// The text of a constant such as 1.5, true or 'it''s'::text, if it is also that of the column's
// value.
std::optional<std::string> constant_in(std::string_view expression, std::string_view column_type) {
  const auto is_numeric = [](char byte) { return is_digit(byte) || byte == '.'; };
  std::string text(expression);
  std::string_view type = "boolean";
  if (std::ranges::all_of(expression, is_numeric)) {
    type = "numeric";
  } else if (expression.starts_with('\'')) {
    text.clear();
    size_t index = 1;
    for (; index < expression.size(); ++index) {
      if (expression[index] == '\'' && expression.substr(++index, 1) != "'") break;
      text += expression[index];
    }
    type = expression.substr(std::min(expression.size(), index + 2));
  } else if (expression != "true" && expression != "false") {
    return std::nullopt;
  }
  return keeps_its_text(type, column_type) ? std::optional(text) : std::nullopt;
}

// The server rounds a time to the column's precision only as it inserts a row.
bool needs_rounding(std::string_view constant, std::string_view column_type) {
  const std::vector<int> modifiers = modifiers_in(column_type);
  if (modifiers.empty() ||
      !(column_type.starts_with("time") || column_type.starts_with("interval")))
    return false;
  const std::string_view fraction =
      constant.substr(std::min(constant.size() - 1, constant.find('.')) + 1);
  return std::ranges::find_if_not(fraction, is_digit) - fraction.begin() > modifiers.front();
}

// Connect refuses a whole schema whose default is no value of its field.
bool is_in_range(std::string_view value, const Type& type) {
  if (type.convert != put_integer) return true;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc() || end != value.end()) return false;
  if (type.schema.head == Schema::of("int16").head) return std::in_range<int16_t>(number);
  return type.schema.head != Schema::of("int32").head || std::in_range<int32_t>(number);
}

// Whether it calls a function, as now() does, and CURRENT_DATE, but not (1 + 1) or (1)::bigint.
bool is_computed(std::string_view expression) {
  const auto is_call = [](char name, char next) {
    return next == '(' && name != '(' && name != ' ';
  };
  return expression.starts_with("CURRENT_") || expression.starts_with("LOCALTIME") ||
         std::ranges::adjacent_find(expression, is_call) != expression.end();
}

// NOLINTNEXTLINE(misc-no-recursion): the plugin bounds the depth of a type's description
Type described_type(const DataType& type, int money_scale, Style style) {
  switch (type.kind) {
    case DataType::Kind::kEnum: return enum_type(type.labels);
    case DataType::Kind::kComposite: return without_defaults(json_type(put_composite));
    case DataType::Kind::kDomain:
      return without_defaults(described_type(type.parts.front(), money_scale, style));
    case DataType::Kind::kArray:
      return array_type(described_type(type.parts.front(), money_scale, style));
    default: return base_type(type.oid, type.name, money_scale, style);
  }
}

}  // namespace

Type type_of(const Column& column, Style style) {
  return described_type(column.type, column.money_scale, style);
}

Family family_of(Oid type) {
  switch (type) {
    case kInt2:
    case kInt4:
    case kInt8: return Family::kInteger;
    case kNumeric: return Family::kDecimal;
    case kText:
    case kVarchar: return Family::kText;
    default: return Family::kOther;
  }
}

std::string default_of(const Type& type, const Column& column) {
  const std::string_view expression = column.default_expression.value();
  if (type.computed_default.empty() || expression.starts_with("NULL")) return "";
  if (const auto constant = constant_in(expression, column.type.name)) {
    const std::string value =
        converted(type.convert == put_json ? put_text : type.convert, *constant, type.modifier);
    return is_in_range(value, type) && !needs_rounding(*constant, column.type.name) ? value : "";
  }
  return !expression.starts_with('\'') && is_computed(expression) ? type.computed_default : "";
}

std::string unavailable_bytes() {
  std::string value;
  put_base64(value, kUnavailable);
  return value;
}

Placeholder placeholder_of(const Type& type) {
  const auto is = [&](std::string_view name) { return type.schema.head == Schema::of(name).head; };
  const auto as_value = [&](const std::string& value, bool is_debeziums) {
    return Placeholder{type.is_array ? fmt::format("[{}]", value) : value, is_debeziums};
  };
  if (type.is_array && type.schema.tail == logical("string", "data.Uuid").tail) {
    return as_value(std::string(kUnavailableUuid), true);
  }
  if (type.convert == put_hstore) {
    return as_value(converted(put_hstore, fmt::format("{}=>{}", kUnavailable, kUnavailable), 0),
                    true);
  }
  if (is("string")) return as_value(json::quote(kUnavailable), true);
  if (is("bytes")) return as_value(unavailable_bytes(), type.convert == put_bytes);
  if (type.is_array && type.schema.head.starts_with(R"("type":"int)")) {
    return as_value(unavailable_numbers(), type.convert == put_integer);
  }
  if (type.is_array && type.convert == put_float) return as_value(unavailable_numbers(".0"), false);
  if (!type.unavailable.empty()) return as_value(type.unavailable, false);
  return as_value(type.is_array ? "null" : type.zero, false);
}

bool is_placeholder(std::string_view value) {
  static const std::array<std::string, 4> forms{std::string(kUnavailable), unavailable_bytes(),
                                                unavailable_numbers(),
                                                std::string(kUnavailableUuid)};
  constexpr size_t kLongest = 120;
  const auto is_in_value = [&](const std::string& form) {
    return value.find(form) != std::string_view::npos;
  };
  return value.size() >= kUnavailable.size() && value.size() <= kLongest &&
         std::ranges::any_of(forms, is_in_value);
}

}  // namespace wal2json::command::debezium
