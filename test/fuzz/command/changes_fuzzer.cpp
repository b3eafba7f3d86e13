// The plugin's lines, through the parser, each accessor of a change, and each encoding.

#include "command/base/json.h"
#include "command/encodings/formats.h"
#include "command/model/value_text.h"
#include "command/sources/common/classic.h"
#include "command/sources/common/parser.h"
#include "support/recording_sink.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

using Kind = Change::Kind;
using From = Change::From;

// Debezium's converters trust the server, so a value that no server writes may also end in one of
// the standard library's own checks.
void allow_refusal(const std::function<void()>& action) try {
  action();
} catch (const Error& error) {
  REQUIRE(*error.what() != '\0');
} catch (const std::out_of_range&) {
} catch (const std::invalid_argument&) {
}

void check_cells(const Change& change) {
  Row old_row;
  Row new_row;
  change.read_rows(old_row, new_row);
  REQUIRE((new_row.kind == Row::Kind::kNone) == (change.kind == Kind::kDelete));
  for (const Row* row : {&old_row, &new_row}) {
    if (row->kind == Row::Kind::kNone) continue;
    REQUIRE(row->cells.size() == change.table->schema.columns.size());
    for (const Cell& cell : row->cells) {
      REQUIRE(cell.is_sent() ? is_slice_of(change.line, cell.json) : cell.json.empty());
    }
    std::string text;
    for (size_t index = 0; index < row->cells.size(); ++index) {
      if (row->cells[index].kind == Cell::Kind::kValue)
        append_text(row->cells[index], change.table->schema.columns[index].type, text);
    }
  }
}

void check_accessors(const Change& change) {
  if (change.is_row()) return check_cells(change);
  if (const std::optional<Lsn> lsn = change.lsn()) REQUIRE(parse_lsn(lsn_text(*lsn)) == lsn);
  if (change.kind == Kind::kBegin) change.commit_time(), change.xid();
  if (change.kind == Kind::kCommit) change.end_lsn();
  if (change.kind == Kind::kMessage) REQUIRE(change.content().size() < change.line.size());
  REQUIRE(change.reason().size() <= change.line.size());
}

// The parser skips the head of a row that starts like the last one. A new parser cannot.
void check_against_new_parser(const Change& change, int version) {
  if (!change.is_row() || !is_strict_json(change.line)) return;
  Parser(version, false).read(change.line, From::kStream, [&](const Change& plain) {
    REQUIRE(plain.kind == change.kind && plain.table->json_name == change.table->json_name);
  });
}

void check_parser(std::string_view input, int version) {
  std::vector<std::string_view> lines;
  Parser(version, true, version < 3).read(input, From::kStream, [&](const Change& change) {
    REQUIRE(!change.is_row() || change.table != nullptr);
    if (version != 3) return;
    lines.push_back(change.record);
    check_against_new_parser(change, version);
    allow_refusal([&] { check_accessors(change); });
  });
  REQUIRE(version != 3 || lines == split(input, '\n'));
}

void encode(std::string_view input, const Format& format, test::RecordingSink& sink) {
  Context context{.name = "shop", .database = "db", .sends_truncates = input.size() % 2 == 0};
  const std::unique_ptr<Encoding> encoding = format.make_encoding(sink, context);
  const From from = input.starts_with(R"({"action":"snapshot)") ? From::kCopy : From::kStream;
  Parser(format.version, false).read(input, from, [&](const Change& change) {
    if (change.parts.empty()) encoding->encode(change);
    for (const Change& part : change.parts) encoding->encode(part);
  });
}

void check_encoding(std::string_view input, const Format& format, bool has_topics) {
  test::RecordingSink sink({.has_topics = has_topics});
  allow_refusal([&] { encode(input, format, sink); });
  if (!format.is_verbatim || !std::ranges::all_of(split(input, '\n'), is_strict_json)) return;
  for (const test::RecordedEvent& event : sink.events) {
    if (!has_topics || event.topic == "messages") continue;
    REQUIRE(is_strict_json(event.value.value()) && is_strict_json(event.key.value_or("{}")));
  }
}

void check_end_of_document(std::string_view input) {
  Batch batch{.kind = kind_of_batch(input)};
  batch.memory = {static_cast<char*>(std::malloc(input.size())), std::free};
  batch.bytes = {batch.memory.get(), input.copy(batch.memory.get(), input.size())};
  take_end_of_document(batch, false);
  REQUIRE(is_slice_of({batch.memory.get(), input.size()}, batch.bytes));
}

void check_schema_message(std::string_view record) {
  for (const int version : {1, 2}) {
    const std::string message = make_schema_message(version, record);
    REQUIRE(has_schema_message(message) && token_in_marker(message) == record);
    REQUIRE(kind_of_batch(message) == Batch::Kind::kStandalone);
  }
}

void check_keys(std::string_view line) {
  for (const char* order : {"integer", "time"}) {
    const std::optional<Key> key = KeyColumns{"", {{"id", order}}}.key_from({std::string(line)});
    REQUIRE(!key || key->values.front() == line);
  }
  for (const int version : {1, 2}) {
    for (const bool is_old : {false, true}) {
      const std::string_view value = classic_value_in(line, version, is_old, "id");
      REQUIRE(value.empty() || is_slice_of(line, value));
    }
  }
}

}  // namespace

void check_changes(std::string_view input) {
  for (const int version : {1, 2, 3}) allow_refusal([&] { check_parser(input, version); });
  for (const Format& format : formats()) {
    if (!format.suits_topics) continue;
    check_encoding(input, format, true);
    if (format.is_verbatim) check_encoding(input, format, false);
  }
  const std::string_view first_line = input.substr(0, input.find('\n'));
  REQUIRE(begin_in(input).has_value() == input.starts_with(R"({"action":"B")"));
  allow_refusal([&] { check_end_of_document(first_line); });
  allow_refusal([&] { check_keys(first_line); });
  check_schema_message(first_line.substr(0, 200));
  REQUIRE(make_truncate(first_line, R"("table":"t")").find(R"("table":"t"})") != std::string::npos);
}

}  // namespace wal2json::command::fuzz
