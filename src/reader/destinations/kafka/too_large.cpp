#include "reader/destinations/kafka/too_large.h"

#include "reader/base/json.h"

namespace wal2json::reader::kafka {
namespace {

// The lengths, the time and the offset, each as the longest number that it can be.
constexpr size_t kRecordOverhead = 36;
constexpr size_t kHeaderOverhead = 10;

// Only a table's topic has a dot between two names after the prefix.
bool is_of_table(const KafkaSettings& settings, std::string_view topic) {
  return topic.find('.', settings.prefix.size() + 1) != std::string_view::npos;
}

// The new limit leaves room for headers, and for the next record to be somewhat larger.
std::string remedy(const KafkaSettings& settings, std::string_view topic, size_t size) {
  const size_t limit = std::clamp<size_t>(2 * size, 1 << 20, INT32_MAX);
  std::string text = "Nothing is lost. ";
  if (is_of_table(settings, topic)) text += "To leave large values out, add -o max-value-size. ";
  if (limit > kLargestRequest) {
    text += concat("The brokers' socket.request.max.bytes must be at least ", limit, ". ");
  }
  return concat(text, "To raise the topic's limit, run: ",
                command_to_set(settings, topic, concat("max.message.bytes=", limit)));
}

}  // namespace

size_t size_in_batch(const Event& event) {
  size_t size = kRecordOverhead + event.key.value_or("").size() + event.value.value_or("").size();
  for (const auto& [name, value] : event.headers) {
    size += kHeaderOverhead + name.size() + value.size();
  }
  return size;
}

Fault too_large(const KafkaSettings& settings, std::string_view topic, std::string_view key,
                std::string_view value) {
  const std::string_view table = json::find(value, "table");
  return {Fault::kLasting,
          concat("a record of ", size_text(value.size()),
                 table.empty() ? "" : concat(" of table ", json::find(value, "schema"), ".", table),
                 key.empty() ? "" : concat(" with the key ", key.substr(0, 1000)),
                 " is too large for topic ", in_quotes(topic)),
          remedy(settings, topic, key.size() + value.size())};
}

}  // namespace wal2json::reader::kafka
