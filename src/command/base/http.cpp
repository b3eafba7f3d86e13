#include "command/base/http.h"

#include <curl/curl.h>

#include "command/base/owned.h"

namespace wal2json::command {
namespace {

size_t take_body(char* bytes, size_t, size_t count, void* reply) {
  static_cast<HttpReply*>(reply)->body.append(bytes, count);
  return count;
}

size_t take_header(char* bytes, size_t, size_t count, void* reply) {
  const std::string_view line(bytes, count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    static_cast<HttpReply*>(reply)->headers[lower_case(line.substr(0, colon))] =
        trim(line.substr(colon + 1));
  }
  return count;
}

// libcurl would otherwise wait for "100 Continue" before a large body.
Owned<curl_slist, curl_slist_free_all> header_list(const HttpRequest& request) {
  curl_slist* list = curl_slist_append(nullptr, "Expect:");
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  return Owned<curl_slist, curl_slist_free_all>(list);
}

void set_method(CURL* curl, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.method != "PUT" && request.method != "POST") return;
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
}

void set_connection(CURL* curl, const HttpRequest& request) {
  const long patience = request.patience.count();
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "wal2json/" WAL2JSON_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, std::max(1L, patience / 1000));
  if (!request.may_use_proxy) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  if (!request.authorities.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, request.authorities.c_str());
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

std::string HttpReply::outcome() const {
  return status != 0 ? fmt::format("status {}", status) : failure;
}

HttpReply HttpClient::send(const HttpRequest& request) {
  if (!handle_) handle_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle_.get();
  curl_easy_reset(curl);
  HttpReply reply;
  const auto headers = header_list(request);
  set_connection(curl, request);
  set_method(curl, request);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
  const CURLcode result = curl_easy_perform(curl);
  if (result != CURLE_OK) {
    return {.failure = curl_easy_strerror(result),
            .is_untrusted = result == CURLE_PEER_FAILED_VERIFICATION};
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

std::string url_encoded(std::string_view text) {
  if (text.empty()) return "";
  return Owned<char, curl_free>(
             curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())))
      .get();
}

std::string url_decoded(std::string_view text) {
  if (text.empty()) return "";
  return Owned<char, curl_free>(
             curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), nullptr))
      .get();
}

}  // namespace wal2json::command
