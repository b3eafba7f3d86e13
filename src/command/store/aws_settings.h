#pragma once

// AWS's settings and credentials, from where its own tools take them.

#include <map>
#include <optional>
#include <string>

#include "command/base/http.h"

namespace wal2json::command {

// The environment, and behind it the chosen profile of ~/.aws/config and ~/.aws/credentials.
class AwsSettings {
 public:
  AwsSettings();

  // Each is empty if it is not set.
  static std::string variable(const std::string& name);
  std::string in_profile(const std::string& key) const;

  std::string region() const;

  // The address that stands in for AWS's own. Takes a name such as S3.
  std::string endpoint(const std::string& service) const;

  std::string authorities() const;

 private:
  std::string either(const std::string& name, const std::string& key) const;
  bool read_profile(const std::string& path, const std::string& section);

  std::map<std::string, std::string> profile_;
};

struct AwsCredentials {
  std::string key_id;
  std::string secret;
  std::string token;
  std::optional<WallTime> expiry;
};

// Tries keys, a web identity, a credential process, a container's role and an instance's.
AwsCredentials find_aws_credentials(const AwsSettings& settings);

// Reads a time such as 2026-01-01T09:30:00Z, to the second.
WallTime aws_time(const std::string& text);

// The text of each element with that name, as it stands in one of AWS's replies.
std::vector<std::string_view> xml_elements(std::string_view document, std::string_view name);
std::string xml_element(std::string_view document, std::string_view name);

}  // namespace wal2json::command
