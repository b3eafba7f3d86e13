#include "command/destinations/delta/parquet/statistics.h"

#include <parquet/schema.h>
#include <parquet/statistics.h>

#include "command/base/json.h"
#include "command/destinations/delta/values/scalars.h"

namespace wal2json::command::delta {
namespace {

// As in Spark. Each commit that deletes a row repeats its file's statistics.
constexpr size_t kMostColumnsWithStatistics = 32;
constexpr size_t kLongestBound = 64;

template <typename Typed>
Range range_of_numbers(const parquet::Statistics& statistics) {
  const auto& typed = static_cast<const Typed&>(statistics);
  return {int64_t{typed.min()}, int64_t{typed.max()}};
}

// Readers take a timestamp's bounds in milliseconds.
std::string moment_as_json(int64_t micros, bool is_greatest, Type::Kind kind) {
  const std::chrono::microseconds exact(micros);
  const std::chrono::microseconds rounded = is_greatest ? std::chrono::ceil<Milliseconds>(exact)
                                                        : std::chrono::floor<Milliseconds>(exact);
  std::string text;
  append_integer(rounded.count(), Type::Kind::kLocalTimestamp, text);
  if (text.starts_with("0000")) return "";  // it was rounded into the year 10000
  text[text.find(' ')] = 'T';
  return json::quote(kind == Type::Kind::kTimestamp ? text + 'Z' : text);
}

// Empty if it is not to be shown.
std::string bound_as_json(const Bound& bound, bool is_greatest, const Type& type) {
  using enum Type::Kind;
  if (const auto* text = std::get_if<std::string>(&bound))
    return type.kind == kString && text->size() <= kLongestBound ? json::quote(*text) : "";
  const int64_t number = std::get<int64_t>(bound);
  if (type.kind == kTimestamp || type.kind == kLocalTimestamp)
    return moment_as_json(number, is_greatest, type.kind);
  std::string text;
  type.kind == kDecimal ? append_decimal(number, type, text)
                        : append_integer(number, type.kind, text);
  return type.kind == kDate ? json::quote(text) : text;
}

struct Summary {
  int64_t nulls = 0;
  std::optional<Range> range;
};

Summary summary_of(const parquet::FileMetaData& file, int column) {
  Summary summary;
  bool is_bounded = true;
  for (int group = 0; group < file.num_row_groups(); ++group) {
    const auto statistics = file.RowGroup(group)->ColumnChunk(column)->statistics();
    summary.nulls += statistics->null_count();
    if (statistics->num_values() == 0) continue;
    const std::optional<Range> range = range_in(file, group, column);
    is_bounded &= range.has_value();
    if (!range) continue;
    const Range so_far = summary.range.value_or(*range);
    summary.range = {std::min(so_far.least, range->least),
                     std::max(so_far.greatest, range->greatest)};
  }
  if (!is_bounded) summary.range.reset();
  return summary;
}

}  // namespace

int plain_column(const parquet::FileMetaData& file, const std::string& name) {
  const parquet::schema::GroupNode& top = *file.schema()->group_node();
  const int index = top.FieldIndex(name);
  return index >= 0 && top.field(index)->is_primitive()
             ? file.schema()->ColumnIndex(*top.field(index))
             : -1;
}

std::optional<Range> range_in(const parquet::FileMetaData& file, int group, int column) {
  const auto statistics = file.RowGroup(group)->ColumnChunk(column)->statistics();
  if (statistics == nullptr || !statistics->HasMinMax()) return std::nullopt;
  switch (statistics->physical_type()) {
    case parquet::Type::INT32: return range_of_numbers<parquet::Int32Statistics>(*statistics);
    case parquet::Type::INT64: return range_of_numbers<parquet::Int64Statistics>(*statistics);
    case parquet::Type::BYTE_ARRAY: return Range{statistics->EncodeMin(), statistics->EncodeMax()};
    default: return std::nullopt;
  }
}

std::string statistics_of(const parquet::FileMetaData& file, const Layout& layout) {
  std::string least;
  std::string greatest;
  std::string nulls;
  const size_t count = std::min(layout.partition_field(), kMostColumnsWithStatistics);
  for (const Field& field : std::span(layout.fields()).first(count)) {
    const int column = plain_column(file, field.stored_name);
    if (column < 0 || !file.RowGroup(0)->ColumnChunk(column)->is_stats_set()) continue;
    const std::string name = json::quote(field.stored_name) + ':';
    const Summary summary = summary_of(file, column);
    add_item(nulls, name + fmt::to_string(summary.nulls));
    if (!summary.range) continue;
    const std::string low = bound_as_json(summary.range->least, false, field.type);
    const std::string high = bound_as_json(summary.range->greatest, true, field.type);
    if (low.empty() || high.empty()) continue;
    add_item(least, name + low);
    add_item(greatest, name + high);
  }
  return fmt::format(
      R"({{"numRecords":{},"minValues":{{{}}},"maxValues":{{{}}},"nullCount":{{{}}}}})",
      file.num_rows(), least, greatest, nulls);
}

}  // namespace wal2json::command::delta
