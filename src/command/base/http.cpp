#include "command/base/http.h"

#include <curl/curl.h>

#include "command/base/owned.h"
#include "command/base/process.h"

namespace wal2json::command {
namespace {

struct Body {
  std::string& text;
  size_t most;
};

size_t take_body(char* bytes, size_t, size_t count, void* body) {
  auto& [text, most] = *static_cast<Body*>(body);
  text.append(bytes, std::min(count, most - text.size()));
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

// After a request to stop, a transfer has a few seconds to end.
int is_given_up(void* deadline, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  auto& end = *static_cast<Clock::time_point*>(deadline);
  if (stop_requested()) end = std::min(end, Clock::now() + 5s);
  return Clock::now() > end ? 1 : 0;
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
  Body body{reply.body, request.most_kept};
  const auto headers = header_list(request);
  set_connection(curl, request);
  set_method(curl, request);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
  Clock::time_point deadline = Clock::time_point::max();
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_given_up);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &deadline);
  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_ABORTED_BY_CALLBACK) throw Stopped();
  if (result != CURLE_OK) {
    return {.failure = curl_easy_strerror(result),
            .is_untrusted =
                result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE,
            .has_timed_out = result == CURLE_OPERATION_TIMEDOUT};
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  reply.retry_after = std::clamp<curl_off_t>(seconds, 0, INT32_MAX) * 1s;
  return reply;
}

bool is_url(const std::string& text) {
  return curl_url_set(Owned<CURLU, curl_url_cleanup>(curl_url()).get(), CURLUPART_URL, text.c_str(),
                      0) == CURLUE_OK;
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
