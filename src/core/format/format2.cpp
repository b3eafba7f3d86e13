#include "wal2json/format/format2.h"

#include "wal2json/json/escape.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

// The text around a column's value, as offsets into the text of all columns:
// {"name":"id","type":"integer","value":    ,"optional":false},
// ^ start                                   ^ value             ^ end, and the next one's start
struct Format2Column {
  uint32_t start;
  uint32_t value;
  size_t end;  // so wide that there is no padding
  const ValueWriter* writer;
};

struct Format2Table : Layout {
  Fragment name;
  Fragment end;  // the primary key, and the record's closing brace
  Fragment text;
  std::span<const Format2Column> columns;
};

// What follows one value and what precedes the next are one copy.
[[gnu::noinline]] void put_every_column(Buffer& out, const Format2Table& table,
                                        const Change& change) {
  const Fragment text = table.text;
  const Format2Column* column = table.columns.data();
  size_t done = 0;
  for (const Cell& cell : change.new_row) {
    const size_t value = column->value;
    out.put(text.between(done, value));
    done = value;
    change.write(out, cell, *column->writer);
    ++column;
  }
  out.put(text.between(done, text.text().size()));
}

void put_new_row(Buffer& out, const Format2Table& table, const Change& change) {
  out.put(R"(,"columns":[)");
  if (change.new_row.size() == table.columns.size()) [[likely]] {
    put_every_column(out, table, change);
  } else {
    for (const Cell& cell : change.new_row) {
      const Format2Column& column = table.columns[cell.column];
      out.put(table.text.between(column.start, column.value));
      change.write(out, cell, *column.writer);
      out.put(table.text.between(column.value, column.end));
    }
  }
  out.close_list(']');
}

void put_identity(Buffer& out, const Format2Table& table, const Change& change) {
  out.put(R"(,"identity":[)");
  for (const Cell& cell : change.old_row) {
    const Format2Column& column = table.columns[cell.column];
    out.put(table.text.between(column.start, column.value));
    change.write(out, cell, *column.writer);
    out.put("},");
  }
  out.close_list(']');
}

}  // namespace

Format2::Format2(const Options& options, Sink& sink, Buffer& scratch)
    : options_(options), sink_(sink), scratch_(scratch), transaction_fields_(options) {}

const Layout& Format2::compile(const Table& table, Arena& arena) {
  auto& compiled = arena.make<Format2Table>();
  scratch_.clear();
  put_name(scratch_, {table.schema, table.name});
  compiled.name = scratch_.take(arena);

  std::array<Format2Column, kMaxColumns> columns;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const Column& column = table.columns[index];
    const uint32_t start = scratch_.offset();
    put_column_head(scratch_, column);
    scratch_.put(R"(,"value":)");
    const uint32_t value = scratch_.offset();
    put_column_tail(scratch_, column);
    columns[index] = {start, value, scratch_.offset(), column.writer.plain};
  }
  compiled.text = scratch_.take(arena);
  compiled.columns = arena.share_array(std::span(columns).first(table.columns.size()));

  if (options_.include_pk) put_primary_key(scratch_, table);
  scratch_.put('}');
  compiled.end = scratch_.take(arena);
  return compiled;
}

void Format2::begin(const Transaction& transaction) {
  if (!options_.include_transaction) return;
  put_boundary('B', transaction);
  sink_.close();
}

void Format2::commit(const Transaction& transaction) {
  if (options_.include_transaction) {
    put_boundary('C', transaction);
    sink_.close_and_flush();
  } else {
    sink_.flush();
  }
}

void Format2::change(const Transaction& transaction, const Change& change) {
  const auto& table = static_cast<const Format2Table&>(*change.layout);
  Buffer& out = sink_.open();
  open_action(out, letter_of(change.action));
  transaction_fields_.put_for_change(out, transaction, change.lsn, change.ordinal);
  out.put(table.name);
  if (change.has_new_row()) put_new_row(out, table, change);
  if (change.identity != Identity::kNone) put_identity(out, table, change);
  out.put(table.end);
  sink_.close();
}

void Format2::truncate(const Transaction& transaction, const Truncate& truncate) {
  for (const TruncatedTable& table : truncate.tables) {
    Buffer& out = sink_.open();
    open_action(out, letter_of(Action::kTruncate));
    transaction_fields_.put_for_change(out, transaction, truncate.lsn, table.ordinal);
    put_name(out, table.name);
    out.put('}');
    sink_.close();
  }
}

void Format2::message(const Transaction* transaction, const Message& message) {
  Buffer& out = sink_.open();
  open_message(out, transaction_fields_, transaction, message);
  out.put(R"(,"content":)");
  put_string(out, message.text);
  if (!message.is_text()) {
    out.put(R"(,"content_hex":)");
    put_hex_string(out, message.content);
  }
  close_message(out, sink_, message);
}

void Format2::put_boundary(char letter, const Transaction& transaction) {
  Buffer& out = sink_.open();
  open_action(out, letter);
  transaction_fields_.put(out, &transaction, transaction.commit_lsn);
  if (options_.include_lsn) {
    out.put(R"(,"nextlsn":)");
    put_lsn_string(out, transaction.end_lsn);
  }
  out.put('}');
}

void Format2::put_name(Buffer& out, const TableName& name) const {
  if (options_.include_schemas) {
    out.put(',');
    put_table_name(out, name);
  } else {
    out.put(R"(,"table":)");
    put_string(out, name.table);
  }
}

void Format2::put_column_head(Buffer& out, const Column& column) const {
  out.put(R"({"name":)");
  put_string(out, column.name);
  if (options_.include_types) {
    out.put(R"(,"type":)");
    put_string(out, column.type_name);
  }
  if (options_.include_type_oids) {
    out.put(R"(,"typeoid":)");
    put_integer(out, column.type_oid);
  }
}

void Format2::put_column_tail(Buffer& out, const Column& column) const {
  if (options_.include_not_null) {
    out.put(R"(,"optional":)");
    out.put_bool(column.optional);
  }
  if (options_.include_column_positions) {
    out.put(R"(,"position":)");
    put_integer(out, column.position);
  }
  if (options_.include_default) {
    out.put(R"(,"default":)");
    put_optional_string(out, column.default_expression);
  }
  out.put("},");
}

void Format2::put_primary_key(Buffer& out, const Table& table) const {
  out.put(R"(,"pk":[)");
  for (size_t index = 0; index < table.columns.size(); ++index) {
    if (!table.in_primary_key(index)) continue;
    put_column_head(out, table.columns[index]);
    out.put("},");
  }
  out.close_list(']');
}

}  // namespace wal2json
