#include "wal2json/format/format3.h"

#include <array>

#include "wal2json/format/format3_relation.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

// Its label, as offsets into the labels of all columns:
// ,"id":
// ^ start, and the end of the one before
struct Format3Column {
  uint32_t start;
  uint32_t end;
  const ValueWriter* plain;  // these two are as in ColumnWriter
  const NestedWriter* nested;
};

struct Format3Table : Layout {
  Fragment name;
  uint32_t oid = 0;
  Fragment relation_fields;
  Fragment labels;
  std::span<const Format3Column> columns;

  Fragment label_of(const Format3Column& column) const {
    return labels.between(column.start, column.end);
  }
  Fragment name_of(const Format3Column& column) const {
    return labels.between(column.start + 1, column.end - 1);
  }
};

const Format3Table& compiled_table(const Layout& layout) {
  return static_cast<const Format3Table&>(layout);
}

// Makes an object of the members from `start` on, each of which has a comma before it.
void close_members(Buffer& out, size_t start) {
  if (out.size() == start) out.put(',');
  out.data()[start] = '{';
  out.put('}');
}

void put_exact_texts(Buffer& out, const Change& change, std::string_view name,
                     std::span<const Cell* const> cells) {
  const Format3Table& table = compiled_table(*change.layout);
  out.put(",\"");
  out.put(name);
  out.put("_text\":");
  const size_t start = out.size();
  for (const Cell* cell : cells) {
    const Format3Column& column = table.columns[cell->column];
    out.put(table.label_of(column));
    change.write(out, *cell, *column.plain);
  }
  close_members(out, start);
}

void put_members(Buffer& out, const Change& change, std::string_view name, Row row) {
  const Format3Table table = compiled_table(*change.layout);  // a copy can stay in registers
  std::array<const Cell*, kMaxColumns> inexact;
  size_t inexact_count = 0;

  const size_t start = out.size();
  for (const Cell& cell : row) {
    const Format3Column& column = table.columns[cell.column];
    out.put(table.label_of(column));
    if (column.nested == nullptr || cell.is_null) [[likely]] {
      change.write(out, cell, *column.plain);
    } else {
      change.being_written = &cell;
      if (!column.nested->write(out, cell.value)) inexact[inexact_count++] = &cell;
    }
  }
  close_members(out, start);
  if (inexact_count > 0) put_exact_texts(out, change, name, {inexact.data(), inexact_count});
}

[[gnu::always_inline]] inline void put_row(Buffer& out, const Change& change, std::string_view name,
                                           Row row) {
  out.put(",\"");
  out.put(name);
  out.put("\":");
  put_members(out, change, name, row);
}

void put_column_names(Buffer& out, const Format3Table& table,
                      std::span<const ColumnIndex> columns) {
  out.put('[');
  for (const ColumnIndex column : columns) {
    out.put(table.name_of(table.columns[column]));
    out.put(',');
  }
  out.close_list(']');
}

void put_omitted(Buffer& out, const Format3Table& table, std::string_view name,
                 std::span<const Omitted> values) {
  if (values.empty()) return;
  out.put(',');
  put_string(out, name);
  out.put(':');
  const size_t start = out.size();
  for (const Omitted& value : values) {
    out.put(table.label_of(table.columns[value.column]));
    put_integer(out, value.size);
  }
  close_members(out, start);
}

void put_truncated_table(Buffer& out, const TruncatedTable& table) {
  out.put('{');
  put_table_name(out, table.name);
  if (table.root) {
    out.put(R"(,"root":{)");
    put_table_name(out, *table.root);
    out.put('}');
  }
  out.put('}');
}

void put_oid_field(Buffer& out, uint32_t oid) {
  out.put(R"(,"oid":)");
  put_integer(out, oid);
}

void put_gid(Buffer& out, std::string_view gid) {
  out.put(R"(,"gid":)");
  put_string(out, gid);
}

}  // namespace

Format3::Format3(const Options& options, Sink& sink, Buffer& scratch)
    : options_(options), sink_(sink), scratch_(scratch), transaction_fields_(options) {}

const Layout& Format3::compile(const Table& table, Arena& arena) {
  auto& compiled = arena.make<Format3Table>();
  scratch_.clear();
  scratch_.put(',');
  put_table_name(scratch_, {table.schema, table.name});
  compiled.name = scratch_.take(arena);

  compiled.oid = table.oid;
  if (options_.include_relations) put_relation_fields(scratch_, table, MissingValues::kShown);
  compiled.relation_fields = scratch_.take(arena);

  std::array<Format3Column, kMaxColumns> columns;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const uint32_t start = scratch_.offset();
    scratch_.put(',');
    put_string(scratch_, table.columns[index].name);
    scratch_.put(':');
    const auto [plain, nested] = table.columns[index].writer;
    columns[index] = {start, scratch_.offset(), plain, nested};
  }
  compiled.labels = scratch_.take(arena);
  compiled.columns = arena.share_array(std::span(columns).first(table.columns.size()));
  return compiled;
}

std::string_view Format3::description(const Layout& layout) const {
  return compiled_table(layout).relation_fields.text();
}

void Format3::relation(const Transaction& transaction, const Layout& layout, Lsn lsn) {
  Buffer& out = sink_.open();
  open_action(out, 'R');
  transaction_fields_.put(out, &transaction, lsn);
  out.put(compiled_table(layout).name);
  put_oid_field(out, compiled_table(layout).oid);
  out.put(compiled_table(layout).relation_fields);
  out.put('}');
  sink_.close();
}

std::string_view Format3::definition(const Table& table) {
  scratch_.clear();
  put_table_name(scratch_, {table.schema, table.name});
  put_oid_field(scratch_, table.oid);
  put_relation_fields(scratch_, table, MissingValues::kLeftOut);
  return scratch_.view();
}

void Format3::gone(const Transaction& transaction, const Gone& gone) {
  Buffer& out = open_notice("gone", transaction, gone.lsn);
  put_gone(out, gone);
  out.put('}');
  sink_.close();
}

void Format3::stale(const Transaction& transaction, const Stale& stale) {
  Buffer& out = open_notice("stale", transaction, stale.lsn);
  put_stale(out, stale);
  out.put('}');
  sink_.close();
}

Buffer& Format3::open_notice(std::string_view action, const Transaction& transaction, Lsn lsn) {
  Buffer& out = sink_.open();
  out.put(R"({"action":)");
  put_string(out, action);
  transaction_fields_.put(out, &transaction, lsn);
  out.put(',');
  return out;
}

void Format3::change(const Transaction& transaction, const Change& change) {
  const Format3Table& table = compiled_table(*change.layout);
  Buffer& out = sink_.open();
  open_action(out, letter_of(change.action));
  transaction_fields_.put_for_change(out, transaction, change.lsn, change.ordinal);
  out.put(table.name);
  if (change.identity == Identity::kKey) put_row(out, change, "key", change.old_row);
  if (change.identity == Identity::kWholeRow) put_row(out, change, "old", change.old_row);
  if (change.has_new_row()) put_row(out, change, "new", change.new_row);
  if (change.action == Action::kUpdate && change.identity == Identity::kWholeRow) {
    out.put(R"(,"changed":)");
    put_column_names(out, table, change.changed);
  }
  if (!change.unchanged.empty()) {
    out.put(R"(,"unchanged":)");
    put_column_names(out, table, change.unchanged);
  }
  if (change.omissions != nullptr) [[unlikely]] {
    put_omitted(out, table, "omitted", change.omissions->from_new_row);
    put_omitted(out, table, change.has_new_row() ? "old_omitted" : "omitted",
                change.omissions->from_old_row);
  }
  change.being_written = nullptr;  // an error in sending is about no one column
  out.put('}');
  sink_.close();
}

void Format3::truncate(const Transaction& transaction, const Truncate& truncate) {
  Buffer& out = sink_.open();
  open_action(out, letter_of(Action::kTruncate));
  transaction_fields_.put_for_change(out, transaction, truncate.lsn, 0);
  out.put(R"(,"tables":[)");
  for (const TruncatedTable& table : truncate.tables) {
    put_truncated_table(out, table);
    out.put(',');
  }
  out.close_list(']');
  out.put(R"(,"cascade":)");
  out.put_bool(truncate.cascade);
  out.put(R"(,"restart_identity":)");
  out.put_bool(truncate.restart_identity);
  if (truncate.is_rewrite) out.put(R"(,"reason":"rewrite")");
  out.put('}');
  sink_.close();
}

void Format3::message(const Transaction* transaction, const Message& message) {
  Buffer& out = sink_.open();
  open_message(out, transaction_fields_, transaction, message);
  if (message.is_text()) {
    out.put(R"(,"content":)");
    put_string(out, message.text);
  } else {
    out.put(R"(,"content_hex":)");
    put_hex_string(out, message.content);
  }
  close_message(out, sink_, message);
}

void Format3::begin(const Transaction& transaction) {
  close_boundary(open_boundary("B", transaction, Side::kStart), Side::kStart);
}

void Format3::commit(const Transaction& transaction) {
  close_boundary(open_boundary("C", transaction, Side::kEnd), Side::kEnd);
}

void Format3::stream_start(const Transaction& transaction, bool first) {
  Buffer& out = open_with_xid("stream_start", transaction);
  out.put(R"(,"first":)");
  out.put_bool(first);
  close_boundary(out, Side::kStart);
}

void Format3::stream_stop(const Transaction& transaction) {
  close_boundary(open_with_xid("stream_stop", transaction), Side::kEnd);
}

void Format3::stream_abort(const Transaction& transaction) {
  Buffer& out = open_with_xid("stream_abort", transaction);
  if (transaction.subxid != 0) {
    out.put(R"(,"subxid":)");
    put_integer(out, transaction.subxid);
  }
  close_boundary(out, Side::kEnd);
}

void Format3::stream_commit(const Transaction& transaction) {
  close_boundary(open_boundary("stream_commit", transaction, Side::kEnd), Side::kEnd);
}

void Format3::begin_prepare(const Transaction& transaction, std::string_view gid) {
  Buffer& out = open_boundary("begin_prepare", transaction, Side::kStart);
  put_gid(out, gid);
  close_boundary(out, Side::kStart);
}

void Format3::end_phase(std::string_view action, const Transaction& transaction,
                        std::string_view gid) {
  Buffer& out = open_boundary(action, transaction, Side::kEnd);
  put_gid(out, gid);
  close_boundary(out, Side::kEnd);
}

void Format3::rollback_prepared(const Transaction& transaction, std::string_view gid,
                                Lsn prepare_end_lsn) {
  Buffer& out = open_boundary("rollback_prepared", transaction, Side::kEnd);
  put_gid(out, gid);
  out.put(R"(,"prepare_nextlsn":)");
  put_lsn_string(out, prepare_end_lsn);
  close_boundary(out, Side::kEnd);
}

Buffer& Format3::open_with_xid(std::string_view action, const Transaction& transaction) {
  Buffer& out = sink_.open();
  out.put(R"({"action":")");
  out.put(action);
  out.put(R"(","xid":)");
  put_integer(out, transaction.xid);
  return out;
}

Buffer& Format3::open_boundary(std::string_view action, const Transaction& transaction, Side side) {
  Buffer& out = open_with_xid(action, transaction);
  out.put(R"(,"lsn":)");
  put_lsn_string(out, transaction.commit_lsn);
  if (side == Side::kEnd) {
    out.put(R"(,"nextlsn":)");
    put_lsn_string(out, transaction.end_lsn);
  }
  out.put(R"(,"timestamp":)");
  out.put(transaction.timestamp);
  if (options_.include_origin) {
    out.put(R"(,"origin":)");
    put_integer(out, transaction.origin);
  }
  return out;
}

void Format3::close_boundary(Buffer& out, Side side) {
  out.put('}');
  if (side == Side::kEnd) {
    sink_.close_and_flush();
  } else {
    sink_.close();
  }
}

}  // namespace wal2json
