#include "command/store/signature.h"

#include <fmt/chrono.h>

#include "command/base/crypto.h"

namespace wal2json::command {

void sign_for_s3(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                 WallTime now) {
  const std::string_view url = request.url;
  const size_t host = url.find("://") + 3;
  const size_t path = url.find('/', host);
  const size_t mark = std::min(url.find('?'), url.size());
  const std::string time =
      fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now.time_since_epoch() / 1s));
  const std::string day = time.substr(0, time.find('T'));
  const std::string body = to_hex(sha256(request.body));

  std::vector<std::string>& headers = request.headers;
  headers.push_back(fmt::format("host: {}", url.substr(host, path - host)));
  headers.push_back("x-amz-content-sha256: " + body);
  headers.push_back("x-amz-date: " + time);
  if (!credentials.token.empty()) headers.push_back("x-amz-security-token: " + credentials.token);
  std::map<std::string, std::string_view> sorted;
  for (const std::string_view header : headers) {
    sorted[lower_case(header.substr(0, header.find(':')))] =
        trim(header.substr(header.find(':') + 1));
  }
  std::string lines;
  std::string names;
  for (const auto& [name, value] : sorted) {
    lines += fmt::format("{}:{}\n", name, value);
    add_item(names, name, ";");
  }

  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, url.substr(path, mark - path),
                  url.substr(std::min(mark + 1, url.size())), lines, names, body);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string text =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, to_hex(sha256(canonical)));
  std::string key = "AWS4" + credentials.secret;
  for (const std::string_view part :
       std::initializer_list<std::string_view>{day, region, "s3", "aws4_request", text}) {
    key = hmac_sha256(key, part);
  }
  headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      credentials.key_id, scope, names, to_hex(key)));
}

}  // namespace wal2json::command
