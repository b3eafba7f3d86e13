// How formats 1 and 2 cut their output into records, and where they let the client acknowledge.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "support/random.h"
#include "support/text.h"
#include "unit/string_buffer.h"
#include "wal2json/format/format1.h"
#include "wal2json/format/format2.h"
#include "wal2json/values/integer.h"

namespace wal2json::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using Records = std::vector<std::string>;

constexpr const char* kFlush = "flush";
constexpr Transaction kTransaction{
    .xid = 7, .commit_lsn = 0x20, .end_lsn = 0x30, .timestamp = R"("noon")"};
constexpr Message kLoneMessage{.prefix = "p", .content = "hi", .text = "hi"};

// Like the walsender, it puts a header before each record, which an emitter must leave alone.
class RecordingSink final : public Sink {
 public:
  Buffer& open() override {
    buffer_.clear();
    buffer_.put(kHeader);
    return buffer_;
  }

  void close() override {
    EXPECT_TRUE(buffer_.view().starts_with(kHeader));
    records_.emplace_back(buffer_.view().substr(kHeader.size()));
  }

  void close_and_flush() override {
    close();
    flush();
  }

  void flush() override { records_.emplace_back(kFlush); }

  Records take() { return std::exchange(records_, {}); }

 private:
  static constexpr std::string_view kHeader = "header{";

  StringBuffer buffer_;
  Records records_;
};

class NumberWriter final : public ValueWriter {
  void write(Buffer& out, Value value) const override { put_integer(out, value); }
};

// An emitter with a table t of one column.
template <typename Format>
class Rig {
 public:
  explicit Rig(Options options) : options_(std::move(options)) {
    options_.include_schemas = options_.include_types = false;
    const std::array columns{Column{.name = "n", .writer = {&writer_}}};
    layout_ = &format.compile({.name = "t", .columns = columns}, arena_);
  }

  void insert(Value value) {
    const std::array cells{Cell{value, 0, false}};
    format.change(kTransaction, {.lsn = 0x10, .layout = layout_, .new_row = cells});
  }

  Records transaction(const std::vector<Value>& values) {
    format.begin(kTransaction);
    for (const Value value : values) insert(value);
    format.commit(kTransaction);
    return sink.take();
  }

 private:
  Options options_;
  NumberWriter writer_;
  HeapArena arena_;
  StringBuffer scratch_;
  const Layout* layout_ = nullptr;

 public:
  RecordingSink sink;
  Format format{options_, sink, scratch_};
};

std::string change_of(int value) {
  return R"({"kind":"insert","table":"t","columnnames":["n"],"columnvalues":[)" +
         std::to_string(value) + "]}";
}

std::vector<Value> random_values(Random& random) {
  std::vector<Value> values(random.below(12));
  for (Value& value : values) value = random.bits() >> random.below(64);
  return values;
}

Options random_options(Random& random) {
  return {.include_xids = random.one_in(2),
          .include_timestamp = random.one_in(2),
          .include_lsn = random.one_in(2),
          .include_origin = random.one_in(2),
          .pretty_print = random.one_in(2)};
}

json as_one_document(Records chunks) {
  EXPECT_EQ(chunks.back(), kFlush);
  chunks.pop_back();
  return json::parse(join(chunks, ""));
}

// Checks what each part must say of itself, and gives the document that they add up to.
json joined_parts(Records parts, size_t split_size) {
  EXPECT_EQ(parts.back(), kFlush);
  parts.pop_back();
  json document;
  json changes = json::array();
  for (size_t number = 1; number <= parts.size(); ++number) {
    const std::string& text = parts[number - 1];
    document = json::parse(text);
    const bool last = number == parts.size();
    const json& own = document.at("change");
    EXPECT_EQ(document.value("part", 0), parts.size() > 1 ? number : 0) << text;
    EXPECT_EQ(document.value("partial", false), !last) << text;
    EXPECT_TRUE(last || !document.contains("nextlsn")) << text;
    EXPECT_TRUE(!own.empty() || parts.size() == 1) << text;
    EXPECT_TRUE(text.size() <= split_size || own.size() <= 1) << text;
    changes.insert(changes.end(), own.begin(), own.end());
  }
  document.erase("part");
  document["change"] = changes;
  return document;
}

TEST(Format1Framing, ATransactionIsOneRecord) {
  Rig<Format1> rig({});
  EXPECT_THAT(rig.transaction({1, 2}),
              ElementsAre(R"({"change":[)" + change_of(1) + "," + change_of(2) + "]}", kFlush));
  EXPECT_THAT(rig.transaction({}), ElementsAre(R"({"change":[]})", kFlush));
}

TEST(Format1Framing, ALaterChunkStartsWithItsComma) {
  EXPECT_THAT(Rig<Format1>({.write_in_chunks = true}).transaction({1, 2}),
              ElementsAre(R"({"change":[)", change_of(1), "," + change_of(2), "]}", kFlush));
}

TEST(Format1Framing, APartIsSentOnlyWhenAnotherChangeWaits) {
  Rig<Format1> rig({.include_lsn = true, .split_size = 1});
  rig.format.begin(kTransaction);
  rig.insert(1);
  EXPECT_THAT(rig.sink.take(), ElementsAre());
  rig.insert(2);
  EXPECT_THAT(rig.sink.take(),
              ElementsAre(R"({"part":1,"partial":true,"change":[)" + change_of(1) + "]}"));
  rig.format.commit(kTransaction);
  EXPECT_THAT(
      rig.sink.take(),
      ElementsAre(R"({"nextlsn":"0/30","part":2,"change":[)" + change_of(2) + "]}", kFlush));
}

TEST(Format1Framing, ChunksAndPartsAddUpToTheWholeDocument) {
  Random random;
  for (int round = 0; round < 100 * effort(); ++round) {
    Options options = random_options(random);
    Rig<Format1> whole(options);
    options.split_size = random.between<size_t>(1, 800);
    Rig<Format1> parts(options);
    options.write_in_chunks = true;
    Rig<Format1> chunks(options);
    for (int transaction = 0; transaction < 3; ++transaction) {
      const std::vector<Value> values = random_values(random);
      const json expected = as_one_document(whole.transaction(values));
      ASSERT_EQ(expected.at("change").size(), values.size());
      ASSERT_EQ(as_one_document(chunks.transaction(values)), expected);
      ASSERT_EQ(joined_parts(parts.transaction(values), options.split_size), expected);
    }
  }
}

TEST(Format1Framing, ALoneMessageIsAPlainDocumentWhateverCameBefore) {
  for (const Options& options : {Options{.include_xids = true}, Options{.write_in_chunks = true},
                                 Options{.split_size = 1}}) {
    Rig<Format1> rig(options);
    rig.transaction({1, 2});
    rig.format.message(nullptr, kLoneMessage);
    EXPECT_THAT(rig.sink.take(),
                ElementsAre(R"({"change":[{"kind":"message","transactional":false,)"
                            R"("prefix":"p","content":"hi"}]})",
                            kFlush));
  }
}

TEST(Format2Framing, EachChangeIsARecord) {
  EXPECT_THAT(
      Rig<Format2>({.include_lsn = true}).transaction({1}),
      ElementsAre(R"({"action":"B","lsn":"0/20","nextlsn":"0/30"})",
                  R"({"action":"I","lsn":"0/10","table":"t","columns":[{"name":"n","value":1}]})",
                  R"({"action":"C","lsn":"0/20","nextlsn":"0/30"})", kFlush));
}

TEST(Format2Framing, ACommitFlushesEvenWithNoRecordOfItsOwn) {
  EXPECT_THAT(
      Rig<Format2>({.include_transaction = false}).transaction({1}),
      ElementsAre(R"({"action":"I","table":"t","columns":[{"name":"n","value":1}]})", kFlush));
}

TEST(Format2Framing, OnlyALoneMessageFlushes) {
  Rig<Format2> rig({.include_xids = true});
  Message transactional = kLoneMessage;
  transactional.transactional = true;
  rig.format.message(&kTransaction, transactional);
  rig.format.message(nullptr, kLoneMessage);
  EXPECT_THAT(
      rig.sink.take(),
      ElementsAre(R"({"action":"M","xid":7,"transactional":true,"prefix":"p","content":"hi"})",
                  R"({"action":"M","xid":null,"transactional":false,"prefix":"p","content":"hi"})",
                  kFlush));
}

}  // namespace
}  // namespace wal2json::test
