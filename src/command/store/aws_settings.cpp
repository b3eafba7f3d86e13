#include "command/store/aws_settings.h"

#include <cstring>
#include <ctime>
#include <fstream>

#include "command/base/error.h"

namespace wal2json::command {
namespace {

std::string settings_file(const std::string& variable, std::string_view name) {
  const std::string path = AwsSettings::variable(variable);
  const std::string home = AwsSettings::variable("HOME");
  if (path.empty()) return fmt::format("{}/.aws/{}", home, name);
  return path.starts_with("~/") ? home + path.substr(1) : path;
}

// Both "[profile work]" and "[work]" give the name.
std::string_view profile_in(std::string_view heading) {
  constexpr std::string_view kWord = "profile ";
  const std::string_view name = trim(heading.substr(1, heading.find(']') - 1));
  return name.starts_with(kWord) ? trim(name.substr(kWord.size())) : name;
}

}  // namespace

AwsSettings::AwsSettings() {
  const std::string chosen = variable("AWS_PROFILE");
  const std::string name = chosen.empty() ? "default" : chosen;
  bool is_found = read_profile(settings_file("AWS_CONFIG_FILE", "config"), name);
  is_found |= read_profile(settings_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), name);
  if (!is_found && name != "default") {
    throw Error(Error::kPermanent,
                fmt::format("AWS_PROFILE names {}, and there is no such profile", in_quotes(name)));
  }
}

bool AwsSettings::read_profile(const std::string& path, const std::string& section) {
  std::ifstream file(path);
  bool is_found = false;
  bool is_inside = false;
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = trim(text);
    if (line.starts_with('[')) is_found |= is_inside = profile_in(line) == section;
    const size_t sign = line.find('=');
    if (!is_inside || sign == std::string_view::npos) continue;
    profile_[lower_case(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
  }
  return is_found;
}

std::string AwsSettings::variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return std::string(trim(value != nullptr ? value : ""));
}

std::string AwsSettings::in_profile(const std::string& key) const {
  const auto found = profile_.find(key);
  return found != profile_.end() ? found->second : "";
}

std::string AwsSettings::either(const std::string& name, const std::string& key) const {
  const std::string value = variable(name);
  return value.empty() ? in_profile(key) : value;
}

std::string AwsSettings::region() const {
  std::string region = variable("AWS_REGION");
  if (region.empty()) region = either("AWS_DEFAULT_REGION", "region");
  return region.empty() ? "us-east-1" : region;
}

std::string AwsSettings::endpoint(const std::string& service) const {
  std::string url = variable("AWS_ENDPOINT_URL_" + service);
  if (url.empty()) url = either("AWS_ENDPOINT_URL", "endpoint_url");
  // Data that is meant for another server must not go to AWS.
  if (url.empty() && !in_profile("services").empty()) {
    throw Error(Error::kPermanent, "the AWS profile has a section of services, which is not read",
                "Set AWS_ENDPOINT_URL_" + service + ".");
  }
  while (url.ends_with('/')) url.pop_back();
  if (url.empty() || lower_case(url).starts_with("http://") ||
      lower_case(url).starts_with("https://")) {
    return url;
  }
  throw Error(Error::kPermanent, "AWS_ENDPOINT_URL must start with https:// or http://");
}

std::string AwsSettings::authorities() const {
  return either("AWS_CA_BUNDLE", "ca_bundle");
}

WallTime aws_time(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) throw Error(Error::kTransient, "could not read the time " + in_quotes(text));
  strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts);
  const std::chrono::seconds offset(parts.tm_gmtoff);
  return WallTime(std::chrono::seconds(timegm(&parts)) - offset);
}

std::vector<std::string_view> xml_elements(std::string_view document, std::string_view name) {
  const std::string opening = fmt::format("<{}>", name);
  const std::string closing = fmt::format("</{}>", name);
  std::vector<std::string_view> texts;
  for (size_t start = 0; (start = document.find(opening)) != std::string_view::npos;) {
    document.remove_prefix(start + opening.size());
    texts.push_back(document.substr(0, document.find(closing)));
  }
  return texts;
}

std::string xml_element(std::string_view document, std::string_view name) {
  const std::vector<std::string_view> texts = xml_elements(document, name);
  return std::string(texts.empty() ? "" : texts.front());
}

}  // namespace wal2json::command
