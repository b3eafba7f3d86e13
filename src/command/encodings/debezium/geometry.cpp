// The server's own geometric types, and PostGIS's. Debezium sends most as Well-Known Binary.

#include <bit>
#include <span>
#include <vector>

#include "command/base/json.h"
#include "command/encodings/debezium/values.h"

namespace wal2json::command::debezium {
namespace {

using Numbers = std::vector<std::string_view>;

enum Shape : uint8_t { kWkbPoint = 1, kWkbLine = 2, kWkbPolygon = 3 };

Numbers numbers_in(std::string_view text) {
  constexpr std::string_view kMarks = "\"()[]{}<>,";
  Numbers numbers;
  for (size_t start = 0; (start = text.find_first_not_of(kMarks, start)) != std::string::npos;) {
    numbers.push_back(text.substr(start, text.find_first_of(kMarks, start) - start));
    start += numbers.back().size();
  }
  return numbers;
}

void put_coordinate(std::string& out, std::string_view opening, std::string_view number) {
  out += opening;
  put_float(out, json::quote(number), 0);
}

void put_wkb(std::string& out, Shape shape, std::span<const std::string_view> numbers) {
  std::string bytes = "\1";  // little-endian
  const auto add = [&](uint64_t bits, int size) {
    for (; size > 0; --size, bits >>= 8) bytes += static_cast<char>(bits);
  };
  add(shape, 4);
  if (shape == kWkbPolygon) add(1, 4);  // rings
  if (shape != kWkbPoint) add(numbers.size() / 2, 4);
  for (const std::string_view number : numbers) {
    add(std::bit_cast<uint64_t>(std::strtod(std::string(number).c_str(), nullptr)), 8);
  }
  out += R"("wkb":)";
  put_base64(out, bytes);
  out += R"(,"srid":null)";
}

bool put_geometry(std::string& out, Shape shape, Numbers numbers, std::string_view extensions) {
  if (shape == kWkbPolygon) numbers.insert(numbers.end(), {numbers.at(0), numbers.at(1)});
  out += '{';
  put_wkb(out, shape, numbers);
  out += fmt::format(R"(,"extensions":{{"type":{}}}}})", extensions);
  return true;
}

}  // namespace

bool put_point(std::string& out, std::string_view value, int) {
  const Numbers numbers = numbers_in(value);
  put_coordinate(out, R"({"x":)", numbers.at(0));
  put_coordinate(out, R"(,"y":)", numbers.at(1));
  out += ',';
  put_wkb(out, kWkbPoint, std::span(numbers).first(2));
  out += '}';
  return true;
}

bool put_line(std::string& out, std::string_view value, int) {
  const Numbers numbers = numbers_in(value);
  put_coordinate(out, R"({"a":)", numbers.at(0));
  put_coordinate(out, R"(,"b":)", numbers.at(1));
  put_coordinate(out, R"(,"c":)", numbers.at(2));
  out += '}';
  return true;
}

bool put_circle(std::string& out, std::string_view value, int) {
  out += R"({"center":)";
  put_point(out, value, 0);
  put_coordinate(out, R"(,"radius":)", numbers_in(value).at(2));
  out += '}';
  return true;
}

bool put_segment(std::string& out, std::string_view value, int) {
  return put_geometry(out, kWkbLine, numbers_in(value), R"("lseg")");
}

bool put_box(std::string& out, std::string_view value, int) {
  const Numbers box = numbers_in(value);
  Numbers corners;
  for (const size_t index : {0, 1, 0, 3, 2, 3, 2, 1}) corners.push_back(box.at(index));
  return put_geometry(out, kWkbPolygon, corners, R"("box")");
}

bool put_path(std::string& out, std::string_view value, int) {
  const std::string_view is_closed = bare(value).starts_with('(') ? "true" : "false";
  return put_geometry(out, kWkbLine, numbers_in(value),
                      fmt::format(R"("path","closed":"{}")", is_closed));
}

bool put_polygon(std::string& out, std::string_view value, int) {
  return put_geometry(out, kWkbPolygon, numbers_in(value), R"("polygon")");
}

// Its text is Extended Well-Known Binary in hex: the byte order, the type, and with a flag in that
// the SRID.
bool put_geography(std::string& out, std::string_view value, int) {
  constexpr uint32_t kHasSrid = 0x2000'0000;
  const std::string_view hex = bare(value);
  if (hex.size() % 2 != 0 || hex.find_first_not_of("0123456789ABCDEF") != std::string_view::npos)
    return false;
  const std::string bytes = from_hex(hex);
  if (bytes.size() < 9) return false;
  const auto word_at = [&](size_t start) {
    uint32_t word = 0;
    for (size_t place = 0; place < 4; ++place) {
      word = word << 8 | static_cast<uint8_t>(bytes[start + (bytes[0] == 1 ? 3 - place : place)]);
    }
    return word;
  };
  put_base64(out += R"({"wkb":)", bytes);
  out += R"(,"srid":)";
  out += (word_at(1) & kHasSrid) != 0 ? fmt::to_string(static_cast<int32_t>(word_at(5))) : "null";
  out += '}';
  return true;
}

bool put_postgis_geometry(std::string& out, std::string_view value, int) {
  if (!put_geography(out, value, 0)) return false;
  out.insert(out.size() - 1, R"(,"extensions":null)");
  return true;
}

}  // namespace wal2json::command::debezium
