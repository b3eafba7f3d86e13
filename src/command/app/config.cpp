#include "command/app/config.h"

#include <toml++/toml.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "command/base/error.h"
#include "command/base/text.h"
#include "wal2json/edit_distance.h"
#include "wal2json/options/option_table.h"

namespace wal2json::command {
namespace {

class ConfigReader {
 public:
  ConfigReader(const std::string& path, const FlagKinds& flags) : path_(path), flags_(flags) {}

  std::vector<ConfiguredFlag> read(const toml::table& file) {
    for (const auto& [key, node] : file) read_key(std::string(key.str()), node);
    return std::move(found_);
  }

  [[noreturn]] void refuse(const toml::source_region& place, std::string_view problem,
                           const std::string& remedy) const {
    throw Error(Error::kUsage,
                fmt::format("line {} of {}: {}", place.begin.line, in_quotes(path_), problem),
                remedy);
  }

 private:
  void read_key(const std::string& name, const toml::node& node) {
    const auto flag = flags_.find(name);
    if (std::ranges::count(option_table(), name, &OptionSpec::name) > 0) {
      refuse(node.source(), in_quotes(name) + " is an option of the plugin",
             "Put it under [option].");
    }
    if (flag == flags_.end()) {
      refuse(node.source(), "unknown key " + in_quotes(name),
             fmt::format("The nearest key is {}.", in_quotes(nearest(name))));
    }
    if (flag->second == FlagKind::kSwitch && !node.is_boolean()) {
      refuse(node.source(), in_quotes(name) + " must be true or false", "Write it without quotes.");
    }
    if (flag->second != FlagKind::kList) return found_.push_back({name, text_of(name, node)});
    if (const toml::table* pairs = node.as_table()) return read_pairs(name, "", *pairs);
    for (std::string& item : items_of(name, node)) found_.push_back({name, std::move(item)});
  }

  // TOML takes a name with dots in it, as Kafka's have, for tables inside each other. An array is a
  // list with commas.
  // NOLINTNEXTLINE(misc-no-recursion): the library bounds the depth
  void read_pairs(const std::string& flag, const std::string& prefix, const toml::table& pairs) {
    for (const auto& [key, node] : pairs) {
      const std::string name = prefix + std::string(key.str());
      if (flags_.contains(name)) {
        refuse(node.source(), fmt::format("key {} is under [{}]", in_quotes(name), flag),
               "Move it above that line.");
      }
      if (const toml::table* inner = node.as_table()) {
        read_pairs(flag, name + ".", *inner);
      } else {
        found_.push_back({flag, fmt::format("{}={}", name, fmt::join(items_of(name, node), ","))});
      }
    }
  }

  std::vector<std::string> items_of(const std::string& name, const toml::node& node) const {
    const toml::array* array = node.as_array();
    if (array == nullptr) return {text_of(name, node)};
    std::vector<std::string> items;
    for (const toml::node& item : *array) items.push_back(text_of(name, item));
    return items;
  }

  std::string text_of(const std::string& name, const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* number = node.as_integer()) return fmt::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
    if (const auto* truth = node.as_boolean()) return fmt::to_string(truth->get());
    refuse(node.source(), in_quotes(name) + " must be one string, number or Boolean", "");
  }

  std::string_view nearest(std::string_view typed) const {
    constexpr size_t kLongerThanAnyKey = 64;
    const std::string tidied = lower_case(typed.substr(0, kLongerThanAnyKey));
    const auto distance = [&](const auto& flag) {
      return flag.first.starts_with(tidied) ? 0 : edit_distance(tidied, flag.first);
    };
    return std::ranges::min_element(flags_, {}, distance)->first;
  }

  const std::string& path_;
  const FlagKinds& flags_;
  std::vector<ConfiguredFlag> found_;
};

}  // namespace

// The library's own description goes on to quote the text that it saw, so that is cut off.
std::vector<ConfiguredFlag> parse_config(std::string_view text, const std::string& path,
                                         const FlagKinds& flags) {
  ConfigReader reader(path, flags);
  try {
    return reader.read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const std::string_view description = error.description();
    const size_t quotation = std::min(description.find(", saw"), description.find(": '"));
    reader.refuse(error.source(), description.substr(0, quotation),
                  "The file is TOML: write slot = \"shop\", with quotes around text, and single "
                  "ones if it has backslashes.");
  }
}

std::vector<ConfiguredFlag> read_config(const std::string& path, const FlagKinds& flags) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::getline(file, text, '\0');
  if (!file.eof()) {
    throw Error(Error::kUsage,
                fmt::format("could not read {}: {}", in_quotes(path),
                            file ? "it is not text in UTF-8" : std::strerror(errno)));
  }
  return parse_config(text, path, flags);
}

}  // namespace wal2json::command
