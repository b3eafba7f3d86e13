#include "wal2json/format/format1.h"

#include <array>

#include "wal2json/format/fields.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

// One of the arrays that run parallel to the values.
struct ArraySpec {
  std::string_view name;
  bool Options::*enabled;  // null for always
  void (*put_item)(Buffer&, const Column&);
};

constexpr std::array<ArraySpec, 6> kArrays{{
    {"columnnames", nullptr,
     [](Buffer& out, const Column& column) { put_string(out, column.name); }},
    {"columntypes", &Options::include_types,
     [](Buffer& out, const Column& column) { put_string(out, column.type_name); }},
    {"columntypeoids", &Options::include_type_oids,
     [](Buffer& out, const Column& column) { put_integer(out, column.type_oid); }},
    {"columnpositions", &Options::include_column_positions,
     [](Buffer& out, const Column& column) { put_integer(out, column.position); }},
    {"columnoptionals", &Options::include_not_null,
     [](Buffer& out, const Column& column) { out.put_bool(column.optional); }},
    {"columndefaults", &Options::include_default,
     [](Buffer& out, const Column& column) {
       put_optional_string(out, column.default_expression);
     }},
}};
enum ArrayIndex : uint8_t { kNames, kTypes, kTypeOids };

// The text of all of a table's arrays is one fragment, since most rows have every column. For the
// others, and for keys, each array knows where its items lie in that text.
struct CompiledArray {
  uint32_t start = 0;                // of its member name
  std::span<const uint32_t> bounds;  // of each item, and the end of the last; empty if it is off
};

struct Format1Table : Layout {
  Fragment name;
  Fragment arrays_text;
  Fragment primary_key;
  std::array<CompiledArray, kArrays.size()> arrays;
  std::span<const ValueWriter* const> writers;
};

void put_kind(const Format1Printer& print, std::string_view kind) {
  Buffer& out = print.first_member(kInChange, "kind");
  out.put('"');
  out.put(kind);
  out.put('"');
}

void put_name(const Format1Printer& print, const Options& options, const TableName& name) {
  if (options.include_schemas) put_string(print.member(kInChange, "schema"), name.schema);
  put_string(print.member(kInChange, "table"), name.table);
}

// A separator follows each item but the last, whose bound is set as if one did.
CompiledArray compile_array(const Format1Printer& print, const ArraySpec& spec, const Table& table,
                            Arena& arena) {
  Buffer& out = print.out();
  const uint32_t start = out.offset();
  std::array<uint32_t, kMaxColumns + 1> bounds;
  print.member(kInChange, spec.name).put('[');
  bounds[0] = out.offset();
  for (size_t index = 0; index < table.columns.size(); ++index) {
    spec.put_item(out, table.columns[index]);
    print.separate_items();
    bounds[index + 1] = out.offset();
  }
  print.close_array();
  return {start, arena.share_array(std::span(bounds).first(table.columns.size() + 1))};
}

void put_primary_key(const Format1Printer& print, const Options& options, const Table& table) {
  const auto put_items = [&](Buffer& out, ArrayIndex array, bool filled) {
    out.put('[');
    for (size_t index = 0; filled && index < table.columns.size(); ++index) {
      if (!table.in_primary_key(index)) continue;
      kArrays[array].put_item(out, table.columns[index]);
      print.separate_items();
    }
    print.close_array();
  };
  print.member(kInChange, "pk").put('{');
  put_items(print.first_member(kInKeys, "pknames"), kNames, true);
  put_items(print.member(kInKeys, "pktypes"), kTypes, options.include_types);
  print.close_object(kInChange);
}

// Writes the items for the columns that `row` has, and the closing bracket.
void put_items(const Format1Printer& print, const Format1Table& table, const CompiledArray& array,
               Row row) {
  for (const Cell& cell : row) {
    const uint32_t end = array.bounds[cell.column + 1] - print.separator_size();
    print.out().put(table.arrays_text.between(array.bounds[cell.column], end));
    print.separate_items();
  }
  print.close_array();
}

void put_values(const Format1Printer& print, const Format1Table& table, const Change& change,
                Row row) {
  print.out().put('[');
  for (const Cell& cell : row) {
    change.write(print.out(), cell, *table.writers[cell.column]);
    print.separate_items();
  }
  print.close_array();
}

void put_new_row(const Format1Printer& print, const Format1Table& table, const Change& change) {
  if (change.new_row.size() == table.writers.size()) [[likely]] {
    print.out().put(table.arrays_text);
  } else {
    for (const CompiledArray& array : table.arrays) {
      if (array.bounds.empty()) continue;
      print.out().put(table.arrays_text.between(array.start, array.bounds.front()));
      put_items(print, table, array, change.new_row);
    }
  }
  print.member(kInChange, "columnvalues");
  put_values(print, table, change, change.new_row);
}

void put_old_keys(const Format1Printer& print, const Format1Table& table, const Change& change) {
  print.member(kInChange, "oldkeys").put('{');
  print.first_member(kInKeys, "keynames").put('[');
  put_items(print, table, table.arrays[kNames], change.old_row);
  if (!table.arrays[kTypes].bounds.empty()) {
    print.member(kInKeys, "keytypes").put('[');
    put_items(print, table, table.arrays[kTypes], change.old_row);
  }
  if (!table.arrays[kTypeOids].bounds.empty()) {
    print.member(kInKeys, "keytypeoids").put('[');
    put_items(print, table, table.arrays[kTypeOids], change.old_row);
  }
  print.member(kInKeys, "keyvalues");
  put_values(print, table, change, change.old_row);
  print.close_object(kInChange);
}

void put_message(const Format1Printer& print, const Message& message) {
  put_kind(print, "message");
  print.member(kInChange, "transactional").put_bool(message.transactional);
  put_string(print.member(kInChange, "prefix"), message.prefix);
  put_string(print.member(kInChange, "content"), message.text);
  if (!message.is_text()) put_hex_string(print.member(kInChange, "content_hex"), message.content);
}

}  // namespace

Format1::Format1(const Options& options, Sink& sink, Buffer& scratch)
    : options_(options), scratch_(scratch), documents_(options, sink, scratch) {}

const Layout& Format1::compile(const Table& table, Arena& arena) {
  auto& compiled = arena.make<Format1Table>();
  const Format1Printer print(scratch_, options_.pretty_print);
  scratch_.clear();
  put_name(print, options_, {table.schema, table.name});
  compiled.name = scratch_.take(arena);

  for (size_t index = 0; index < kArrays.size(); ++index) {
    const ArraySpec& spec = kArrays[index];
    if (spec.enabled != nullptr && !(options_.*spec.enabled)) continue;
    compiled.arrays[index] = compile_array(print, spec, table, arena);
  }
  compiled.arrays_text = scratch_.take(arena);

  if (options_.include_pk && !table.primary_key.empty()) put_primary_key(print, options_, table);
  compiled.primary_key = scratch_.take(arena);

  std::array<const ValueWriter*, kMaxColumns> writers;
  std::ranges::transform(table.columns, writers.begin(),
                         [](const Column& column) { return column.writer.plain; });
  compiled.writers = arena.share_array(std::span(writers).first(table.columns.size()));
  return compiled;
}

void Format1::begin(const Transaction& transaction) {
  documents_.begin(transaction);
}

void Format1::commit(const Transaction&) {
  documents_.commit();
}

void Format1::change(const Transaction& transaction, const Change& change) {
  const auto& table = static_cast<const Format1Table&>(*change.layout);
  const Format1Printer print = documents_.open_change();
  put_kind(print, name_of(change.action));
  print.out().put(table.name);
  if (change.has_new_row()) put_new_row(print, table, change);
  print.out().put(table.primary_key);
  if (change.identity != Identity::kNone) put_old_keys(print, table, change);
  documents_.close_change(transaction);
}

void Format1::truncate(const Transaction& transaction, const Truncate& truncate) {
  for (const TruncatedTable& table : truncate.tables) {
    const Format1Printer print = documents_.open_change();
    put_kind(print, name_of(Action::kTruncate));
    put_name(print, options_, table.name);
    documents_.close_change(transaction);
  }
}

void Format1::message(const Transaction* transaction, const Message& message) {
  if (transaction != nullptr) {
    put_message(documents_.open_change(), message);
    documents_.close_change(*transaction);
  } else {
    put_message(documents_.open_lone_change(), message);
    documents_.close_lone_change();
  }
}

}  // namespace wal2json
