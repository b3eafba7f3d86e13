// The table of formats, and the encoding that leaves records as they are.

#include <array>

#include "reader/encodings/debezium/debezium.h"
#include "reader/encodings/encoding.h"

namespace wal2json::reader {
namespace {

// Repeats a table's description in each file that has rows of it.
class Lines final : public Encoding {
 public:
  explicit Lines(Destination& destination) : destination_(destination) {}

  void encode(const Record& record) override {
    if (record.action == Action::kRelation) {
      record.table->prepared = destination_.file_number();
    } else if (record.is_row() && !record.table->description.empty()) {
      describe_in_this_file(*record.table);
    }
    destination_.write({.value = record.text});
  }

 private:
  void describe_in_this_file(Table& table) {
    const auto* described_in = std::any_cast<uint64_t>(&table.prepared);
    if (described_in != nullptr && *described_in == destination_.file_number()) return;
    table.prepared = destination_.file_number();
    destination_.write({.value = table.description});
  }

  Destination& destination_;
};

std::unique_ptr<Encoding> as_is(Destination& destination, Context&) {
  if (destination.traits.has_topics) return make_keyed_encoding(destination);
  return std::make_unique<Lines>(destination);
}

constexpr std::string_view kOnlyCommitted = "The command stores only what has been committed.";
constexpr std::string_view kOneLine = "The command writes each document on one line.";

constexpr auto kFormat3 = std::to_array<Preset>({
    {"batch-size", "64kB"},
    {"include-schema-changes", "on"},
    {"include-relations", "on", "The command needs each table's description."},
    {"stream-changes", "off", kOnlyCommitted},
    {"two-phase", "off", kOnlyCommitted},
});

// By default formats 1 and 2 leave out what the original wal2json does, and a copy needs all of it.
constexpr auto kFormat2 = std::to_array<Preset>({
    {"batch-size", "64kB"},
    {"include-transaction", "on", "The command needs to see where each transaction ends."},
    {"missing-identity", "emit"},
    {"fill-unchanged-toast", "on"},
    {"schema-messages", "on"},
});

constexpr auto kFormat1 = std::to_array<Preset>({
    {"pretty-print", "off", kOneLine},
    {"write-in-chunks", "off", kOneLine},
    {"missing-identity", "emit"},
    {"fill-unchanged-toast", "on"},
    {"include-null-keys", "on"},
    {"include-truncate", "on"},
    {"schema-messages", "on"},
});

constexpr std::string_view kNeedsTypes = "Debezium's events need each table's types and changes.";

constexpr auto kDebezium = std::to_array<Preset>({
    {"batch-size", "64kB"},
    {"include-schema-changes", "on", kNeedsTypes},
    {"include-relations", "on", kNeedsTypes},
    {"include-lsn", "on", "Each of Debezium's events has its position."},
    {"only-changes", "off", "Debezium's consumers take each event's rows to be whole."},
    {"big-numbers-as-string", "off", "Debezium's types decide how a number is written."},
    {"stream-changes", "off", kOnlyCommitted},
    {"two-phase", "off", kOnlyCommitted},
});

constexpr auto kFormats = std::to_array<Format>({
    {"3", 3, kFormat3, true, as_is},
    {"2", 2, kFormat2, false, as_is},
    {"1", 1, kFormat1, false, as_is},
    {"debezium", 3, kDebezium, true, debezium::make_encoding_with_schemas, false},
    {"debezium-plain", 3, kDebezium, true, debezium::make_plain_encoding, false},
});

}  // namespace

std::span<const Format> formats() {
  return kFormats;
}

}  // namespace wal2json::reader
