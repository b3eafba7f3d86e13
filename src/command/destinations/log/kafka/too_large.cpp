#include "command/destinations/log/kafka/too_large.h"

#include "command/base/json.h"

namespace wal2json::command::kafka {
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
    text += fmt::format("The brokers' socket.request.max.bytes must be at least {}. ", limit);
  }
  return fmt::format("{}To raise the topic's limit, run: {}", text,
                     command_to_set(settings, topic, fmt::format("max.message.bytes={}", limit)));
}

}  // namespace

size_t size_in_batch(const Event& event) {
  size_t size = kRecordOverhead + event.key.value_or("").size() + event.value.value_or("").size();
  for (const auto& [name, value] : event.headers) {
    size += kHeaderOverhead + name.size() + value.size();
  }
  return size;
}

Error too_large(const KafkaSettings& settings, std::string_view topic, std::string_view key,
                std::string_view value) {
  const std::string_view table = json::find(value, "table");
  return {
      Error::kPermanent,
      fmt::format(
          "a record of {}{}{} is too large for topic {}", size_text(value.size()),
          table.empty() ? "" : fmt::format(" of table {}.{}", json::find(value, "schema"), table),
          key.empty() ? "" : fmt::format(" with the key {}", key.substr(0, 1000)),
          in_quotes(topic)),
      remedy(settings, topic, key.size() + value.size())};
}

}  // namespace wal2json::command::kafka
