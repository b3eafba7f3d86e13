// The places that AWS's credentials can come from, in the order in which its own tools try them.

#include <fstream>
#include <sstream>

#include "command/base/error.h"
#include "command/base/json.h"
#include "command/base/program.h"
#include "command/store/aws_settings.h"

namespace wal2json::command {
namespace {

using Found = std::optional<AwsCredentials>;

std::string token_in_file(const std::string& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf()))
    throw Error(Error::kPermanent, "could not read a token from " + in_quotes(path));
  return std::string(trim(text.view()));
}

// The document has secrets, so no error shows it.
AwsCredentials credentials_in(std::string_view document, std::string_view origin) {
  const auto text = [&](std::string_view name) {
    const std::string_view value = json::find(document, name);
    return value.starts_with('"') ? json::to_string(value) : "";
  };
  if (!json::is_json(document) || text("AccessKeyId").empty())
    throw Error(Error::kPermanent, fmt::format("{} gave no credentials for AWS", origin));
  AwsCredentials found{text("AccessKeyId"), text("SecretAccessKey"),
                       text("Token") + text("SessionToken")};
  if (!text("Expiration").empty()) found.expiry = aws_time(text("Expiration"));
  return found;
}

std::string answer_to(const HttpRequest& request, std::string_view origin) {
  HttpReply reply = HttpClient().send(request);
  if (reply.is_success()) return std::move(reply.body);
  throw Error(Error::kTransient,
              fmt::format("could not get credentials for AWS from {}: {} {}", origin,
                          reply.outcome(), xml_element(reply.body, "Message")));
}

Found keys_in_environment(const AwsSettings&) {
  const auto& variable = AwsSettings::variable;
  if (variable("AWS_ACCESS_KEY_ID").empty()) return std::nullopt;
  return AwsCredentials{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                        variable("AWS_SESSION_TOKEN")};
}

Found role_of_web_identity(const AwsSettings& settings) {
  const std::string file = AwsSettings::variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  if (file.empty()) return std::nullopt;
  const std::string session = AwsSettings::variable("AWS_ROLE_SESSION_NAME");
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}"
      "&WebIdentityToken={}",
      url_encoded(AwsSettings::variable("AWS_ROLE_ARN")),
      url_encoded(session.empty() ? "wal2json" : session), url_encoded(token_in_file(file)));
  std::string url = settings.endpoint("STS");
  if (url.empty()) url = fmt::format("https://sts.{}.amazonaws.com", settings.region());
  const std::string answer = answer_to(
      {.method = "POST", .url = url + '/', .body = form, .authorities = settings.authorities()},
      "STS");
  return AwsCredentials{xml_element(answer, "AccessKeyId"), xml_element(answer, "SecretAccessKey"),
                        xml_element(answer, "SessionToken"),
                        aws_time(xml_element(answer, "Expiration"))};
}

// To pass such a profile over would be to act as someone else.
Found keys_in_profile(const AwsSettings& settings) {
  for (const char* key : {"role_arn", "sso_session", "sso_start_url"}) {
    if (settings.in_profile(key).empty()) continue;
    throw Error(Error::kPermanent, fmt::format("the AWS profile has {}, which is not read", key),
                "Use a profile with: credential_process = aws configure export-credentials "
                "--profile THAT_ONE");
  }
  if (settings.in_profile("aws_access_key_id").empty()) return std::nullopt;
  return AwsCredentials{settings.in_profile("aws_access_key_id"),
                        settings.in_profile("aws_secret_access_key"),
                        settings.in_profile("aws_session_token")};
}

Found keys_from_process(const AwsSettings& settings) {
  const std::string command = settings.in_profile("credential_process");
  if (command.empty()) return std::nullopt;
  const Finished finished = run_program({"sh", "-c", command});
  if (finished.status == 0) return credentials_in(finished.output, "credential_process");
  throw Error(Error::kTransient,
              fmt::format("credential_process has ended with status {}", finished.status));
}

Found role_of_container(const AwsSettings&) {
  const auto& variable = AwsSettings::variable;
  const std::string path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  HttpRequest request{.url = path.empty() ? variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                          : "http://169.254.170.2" + path,
                      .patience = 5s,
                      .may_use_proxy = false};
  if (request.url.empty()) return std::nullopt;
  const std::string file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token =
      file.empty() ? variable("AWS_CONTAINER_AUTHORIZATION_TOKEN") : token_in_file(file);
  if (!token.empty()) request.headers = {"Authorization: " + token};
  return credentials_in(answer_to(request, "the container"), "the container");
}

Found role_of_instance(const AwsSettings&) {
  if (lower_case(AwsSettings::variable("AWS_EC2_METADATA_DISABLED")) == "true") return std::nullopt;
  std::string service = AwsSettings::variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (service.empty()) service = "http://169.254.169.254";
  if (service.ends_with('/')) service.pop_back();
  HttpRequest request{.method = "PUT",
                      .url = service + "/latest/api/token",
                      .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                      .patience = 1s,
                      .may_use_proxy = false};
  const HttpReply token = HttpClient().send(request);
  if (!token.is_success()) return std::nullopt;
  request.method = "GET";
  request.headers = {"X-aws-ec2-metadata-token: " + token.body};
  request.url = service + "/latest/meta-data/iam/security-credentials/";
  request.url += trim(answer_to(request, "the instance"));
  return credentials_in(answer_to(request, "the instance"), "the instance");
}

}  // namespace

// An instance's service may be away for a moment, so having none is an error that may pass.
AwsCredentials find_aws_credentials(const AwsSettings& settings) {
  for (const auto source : {keys_in_environment, role_of_web_identity, keys_in_profile,
                            keys_from_process, role_of_container, role_of_instance}) {
    if (Found found = source(settings)) return std::move(*found);
  }
  throw Error(Error::kTransient, "there are no credentials for AWS",
              "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.");
}

}  // namespace wal2json::command
