#include "command/encodings/formats.h"

#include <algorithm>
#include <array>

#include "command/encodings/debezium/debezium.h"
#include "command/encodings/verbatim.h"

namespace wal2json::command {
namespace {

std::unique_ptr<Encoding> as_is(Sink& sink, Context&) {
  return sink.traits.has_topics ? make_keyed_encoding(sink) : make_line_encoding(sink);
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
    {"include-row-key", "on", "Each of Debezium's events has its row's key."},
    {"include-lsn", "on", "Each of Debezium's events has its position."},
    {"only-changes", "off", "Debezium's consumers take each event's rows to be whole."},
    {"big-numbers-as-string", "off", "Debezium's types decide how a number is written."},
    {"stream-changes", "off", kOnlyCommitted},
    {"two-phase", "off", kOnlyCommitted},
});

constexpr std::string_view kNeedsTables = "A copy of tables needs their types, keys and changes.";

constexpr auto kTables = std::to_array<Preset>({
    {"batch-size", "64kB"},
    {"include-schema-changes", "on", kNeedsTables},
    {"include-relations", "on", kNeedsTables},
    {"include-row-key", "on", kNeedsTables},
    {"only-changes", "off", "A row without a key is found by all its values."},
    {"stream-changes", "off", kOnlyCommitted},
    {"two-phase", "off", kOnlyCommitted},
});

// The same, and an analyst wants one table for a tree of partitions.
constexpr auto kLake = [] {
  std::array<Preset, kTables.size() + 1> presets{{{"partition-root", "on"}}};
  std::ranges::copy(kTables, presets.begin() + 1);
  return presets;
}();

constexpr Format kPostgres{"postgres", 3, kTables, false, nullptr};

constexpr auto kFormats = std::to_array<Format>({
    {"3", 3, kFormat3, true, as_is},
    {"2", 2, kFormat2, false, as_is},
    {"1", 1, kFormat1, false, as_is},
    {"debezium", 3, kDebezium, true, debezium::make_encoding_with_schemas, false},
    {"debezium-plain", 3, kDebezium, true, debezium::make_plain_encoding, false},
    {"delta", 3, kLake, false, nullptr},
});

}  // namespace

std::span<const Format> formats() {
  return kFormats;
}

const Format& format_for_tables() {
  return kPostgres;
}

}  // namespace wal2json::command
