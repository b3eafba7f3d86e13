#include "support/random_types.h"

#include <limits>
#include <span>
#include <utility>

#include "support/random_values.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

using Generator = std::function<std::string(Random&)>;
using Types = std::vector<Type>;

constexpr bool kKey = true;

Generator one_of(std::vector<std::string> values) {
  return [values = std::move(values)](Random& random) { return random.pick(values); };
}

template <typename T>
std::string integer(Random& random) {
  return random_integer(random, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

Generator text(size_t max_characters) {
  return [=](Random& random) { return random_text(random, max_characters); };
}

Generator decimal(size_t whole_digits, size_t fraction_digits) {
  return [=](Random& random) { return random_decimal(random, whole_digits, fraction_digits); };
}

// Values in the shape of a pattern, in which # is a hex digit, ? a bit and % a small number.
Generator like(std::string pattern) {
  return [pattern = std::move(pattern)](Random& random) {
    std::string value;
    for (const char c : pattern) {
      switch (c) {
        case '#': value += random_string_of(random, "0123456789abcdef", 1); break;
        case '?': value += random_string_of(random, "01", 1); break;
        case '%': value += std::to_string(random.between(1, 255)); break;
        default: value += c;
      }
    }
    return value;
  };
}

// As an element of an array, or a field of a composite or a range.
std::string as_element(const std::string& value) {
  return '"' + backslashed(value, R"("\)") + '"';
}

Types number_types(int server_major) {
  return {{"boolean", one_of({"t", "f"}), kKey},
          {"smallint", integer<int16_t>, kKey},
          {"integer", integer<int32_t>, kKey},
          {"bigint", integer<int64_t>, kKey},
          {"oid", integer<uint32_t>, kKey},
          {"real", random_float4, kKey},
          {"double precision", random_float8, kKey},
          {"numeric", [=](Random& random) { return random_numeric(random, server_major); }},
          {"numeric(12, 4)", decimal(8, 4), kKey},
          {"numeric(5)", decimal(5, 0), kKey},
          {"money", decimal(15, 2), kKey}};
}

Types string_types() {
  const Generator json = [](Random& random) { return random_json(random); };
  return {{"text", random_long_text},
          {"text", text(20), kKey},
          {"varchar", random_long_text},
          {"varchar(20)", text(20), kKey},
          {"char(8)", text(8), kKey},
          {"bpchar", text(40)},
          {"\"char\"", one_of({"a", "\"", "\\", "", "\n", " "}), kKey},
          {"name", text(15), kKey},
          {"bytea", random_bytea},
          {"json", json},
          {"jsonb", json},
          {"jsonpath", one_of({"$", R"($."a b"[*] ? (@ > 1.5))", R"(strict $.a ? (@ == "\\"))"})},
          {"xml", one_of({"", "text", "<a b=\"c\">é &amp;\n</a>", "<?xml version=\"1.0\"?><a/>"})},
          {"tsvector", one_of({"", "a:1 fat:2B cat", R"('it''s' 'a"b' 'c\\d')"})},
          {"tsquery", one_of({"a & !b", "fat <-> (rat | cat:*)"})},
          {"uuid", like("########-####-####-####-############"), kKey},
          {"bit(5)", like("?????"), kKey},
          {"varbit", like("???????????"), kKey},
          {"varbit(9)", one_of({"", "1", "101010101"}), kKey}};
}

Types time_types() {
  return {{"date", random_date, kKey},
          {"time", random_time, kKey},
          {"time(2)", random_time, kKey},
          {"timetz", random_timetz, kKey},
          {"timestamp", random_timestamp, kKey},
          {"timestamp(0)", random_timestamp, kKey},
          {"timestamptz", random_timestamptz, kKey},
          {"timestamptz(3)", random_timestamptz, kKey},
          {"interval", random_interval, kKey},
          {"interval day to second(1)", random_interval, kKey}};
}

Types network_and_geometric_types() {
  return {{"inet", like("%.%.%.%/24"), kKey},
          {"inet", like("####:#::##"), kKey},
          {"cidr", like("%.%.0.0/16"), kKey},
          {"macaddr", like("##:##:##:##:##:##"), kKey},
          {"macaddr8", like("##:##:##:##:##:##:##:##"), kKey},
          {"point", like("(%.%,-%e-20)")},
          {"line", like("{%,-%.%,%}")},
          {"lseg", like("[(%,%),(-%,%.%)]")},
          {"box", like("(%,%),(-%,%.%)")},
          {"path", like("[(%,%),(%,%),(%.%,0)]")},
          {"polygon", like("((%,%),(%,%),(%.%,0))")},
          {"circle", like("<(%,%),%.%>")}};
}

Types system_types() {
  return {{"pg_lsn", like("###/########"), kKey},
          {"tid", like("(%,%)"), kKey},
          {"xid", integer<uint32_t>},
          {"xid8", like("%%%%"), kKey},
          {"cid", integer<uint32_t>},
          {"int2vector", like("% % %")},
          {"oidvector", like("% %")},
          {"aclitem", one_of({"postgres=arw/postgres", "=r/postgres"})},
          {"refcursor", text(20)},
          {"pg_snapshot", one_of({"10:20:10,14", "5:5:"})},
          {"txid_snapshot", one_of({"10:20:10,14", "5:5:"})},
          {"regclass", one_of({"pg_class", "information_schema.tables", "4000000000"}), kKey},
          {"regcollation", one_of({"\"C\"", "ucs_basic"})},
          {"regconfig", one_of({"english", "simple"})},
          {"regdictionary", one_of({"english_stem", "simple"})},
          {"regnamespace", one_of({"public", "pg_catalog"})},
          {"regoper", one_of({"||/", "0"})},
          {"regoperator", one_of({"+(integer,integer)", "-(NONE,bigint)"})},
          {"regproc", one_of({"now", "-"})},
          {"regprocedure", one_of({"sum(integer)", "now()"})},
          {"regrole", one_of({"postgres", "pg_monitor"})},
          {"regtype", one_of({"integer", "\"char\"", "timestamptz[]"})}};
}

Types range_types(int server_major) {
  const std::vector<std::pair<std::string, Generator>> kinds = {
      {"int4", like("[-%,%]")},
      {"int8", like("(-%,%%%%)")},
      {"num", like("[-%.%,%.%0)")},
      {"date", one_of({"[2020-01-01,2021-01-01]", "[-infinity,0044-03-15 BC)"})},
      {"ts", one_of({"[2020-01-01 10:00,2020-01-01 10:00:00.5]", "[2020-01-01,infinity)"})},
      {"tstz", one_of({"[2020-01-01 10:00+03,2020-07-01 10:00+03]", "(,2020-01-01)"})}};
  Types types;
  for (const auto& kind : kinds) {
    const Generator range = [bounded = kind.second](Random& random) -> std::string {
      return random.one_in(4) ? random.pick({"empty", "(,)"}) : bounded(random);
    };
    types.push_back({kind.first + "range", range, kKey});
    if (server_major < 14) continue;
    types.push_back({kind.first + "multirange", [range](Random& random) {
                       return '{' + join({range(random), range(random)}) + '}';
                     }});
  }
  return types;
}

std::string array_level(Random& random, const Type& element, std::span<const int> lengths) {
  if (lengths.empty()) return random.one_in(8) ? "NULL" : as_element(element.value(random));
  std::vector<std::string> items(lengths[0]);
  for (std::string& item : items) item = array_level(random, element, lengths.subspan(1));
  return '{' + join(items, element.sql == "box" ? ";" : ",") + '}';
}

std::string random_array(Random& random, const Type& element) {
  std::vector<int> lengths(random.pick({0, 1, 1, 1, 1, 1, 2, 3}));
  if (lengths.empty()) return "{}";
  std::string bounds;
  for (int& length : lengths) {
    length = random.between(1, lengths.size() == 1 ? 5 : 2);
    const int lower = random.between(-3, 3);
    bounds += '[' + std::to_string(lower) + ':' + std::to_string(lower + length - 1) + ']';
  }
  const std::string elements = array_level(random, element, lengths);
  return random.one_in(6) ? bounds + '=' + elements : elements;
}

}  // namespace

Types builtin_types(int server_major) {
  Types types;
  for (const Types& group :
       {number_types(server_major), string_types(), time_types(), network_and_geometric_types(),
        system_types(), range_types(server_major)}) {
    types.insert(types.end(), group.begin(), group.end());
  }
  return types;
}

Type array_of(const Type& element) {
  return {element.sql + "[]", [element](Random& random) { return random_array(random, element); }};
}

Type composite_of(const std::string& sql, const Types& fields) {
  return {sql, [fields](Random& random) {
            std::vector<std::string> values;
            values.reserve(fields.size());
            for (const Type& field : fields) {
              values.push_back(random.one_in(5) ? "" : as_element(field.value(random)));
            }
            return '(' + join(values, ",") + ')';
          }};
}

}  // namespace wal2json::test
