// The flags for calls of a URL or a program. No message here repeats a value.

#include "command/app/call_arguments.h"

#include "command/base/crypto.h"
#include "command/base/http.h"

namespace wal2json::command {
namespace {

// The configuration file's tables give NAME=VALUE. A line break would start another header.
std::string header_from(std::string_view typed) {
  const size_t mark = std::min(typed.find_first_of(":="), typed.size());
  const std::string_view name = trim(typed.substr(0, mark));
  const std::string_view value = trim(typed.substr(std::min(mark + 1, typed.size())));
  const auto is_of_name = [](char byte) { return byte > ' ' && byte < '\x7f' && byte != '"'; };
  if (name.empty() || value.empty() || !std::ranges::all_of(name, is_of_name) ||
      value.find_first_of("\r\n") != std::string_view::npos) {
    throw Error(Error::kUsage, "could not read a value of --header",
                "Write 'Name: value', on one line.");
  }
  for (const char* own : {"content-length", "transfer-encoding", "webhook-id", "webhook-timestamp",
                          "webhook-signature"}) {
    if (equal_ignoring_case(name, own))
      throw Error(Error::kUsage, fmt::format("the command sets the header {} by itself", own));
  }
  return fmt::format("{}: {}", name, value);
}

std::string key_from(std::string_view secret) {
  constexpr std::string_view kPrefix = "whsec_";
  secret = trim(secret);
  if (secret.starts_with(kPrefix)) secret.remove_prefix(kPrefix.size());
  std::string key = from_base64(secret);
  if (!key.empty()) return key;
  throw Error(Error::kUsage, "could not read --webhook-secret",
              "It is whsec_ and Base64, such as: echo whsec_$(openssl rand -base64 32)");
}

}  // namespace

CallSettings call_from(const Arguments& arguments) {
  CallSettings call{.retries = arguments.settings.engine.reconnects};
  if (arguments.exec) {
    call.command = *arguments.exec;
    if (trim(call.command).empty()) throw Error(Error::kUsage, "--exec has no command");
  } else {
    call.url = trim(arguments.to);
    if (!is_url(call.url))
      throw Error(Error::kUsage, "could not read the URL", "Write a space in it as %20.");
  }
  for (const std::string& header : arguments.headers) call.headers.push_back(header_from(header));
  if (arguments.webhook_secret) call.signing_key = key_from(*arguments.webhook_secret);
  if (arguments.batch_bytes) call.batch_bytes = size_from("--batch-bytes", *arguments.batch_bytes);
  if (arguments.batch_records) {
    call.batch_records = parse_number(trim(*arguments.batch_records)).value_or(0);
    if (call.batch_records == 0)
      throw Error(Error::kUsage, "--batch-records must be a number above 0");
  }
  return call;
}

// systemd lists a unit's folders with colons.
std::string default_state_folder() {
  const auto variable = [](const char* name) -> std::string {
    const char* value = std::getenv(name);
    return value != nullptr && *value == '/' ? value : "";
  };
  const std::string of_unit = variable("STATE_DIRECTORY");
  if (!of_unit.empty()) return of_unit.substr(0, of_unit.find(':'));
  const std::string of_user = variable("XDG_STATE_HOME");
  return (of_user.empty() ? with_home_folder("~/.local/state") : of_user) + "/wal2json";
}

}  // namespace wal2json::command
