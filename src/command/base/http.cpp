#include "command/base/http.h"

#include "command/base/libcurl.h"
#include "command/base/process.h"

namespace wal2json::command {
namespace {

template <typename Object, typename Free>
std::unique_ptr<Object, Free> owned(Object* object, Free free) {
  return {object, free};
}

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
auto header_list(const HttpRequest& request) {
  curl_slist* list = libcurl().slist_append(nullptr, "Expect:");
  for (const std::string& header : request.headers)
    list = libcurl().slist_append(list, header.c_str());
  return owned(list, libcurl().slist_free_all);
}

void set_method(CURL* curl, const HttpRequest& request) {
  libcurl().easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") libcurl().easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.method != "PUT" && request.method != "POST") return;
  libcurl().easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                        static_cast<curl_off_t>(request.body.size()));
  libcurl().easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
}

void set_connection(CURL* curl, const HttpRequest& request) {
  const long patience = request.patience.count();
  libcurl().easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  libcurl().easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  libcurl().easy_setopt(curl, CURLOPT_USERAGENT, "wal2json/" WAL2JSON_VERSION);
  libcurl().easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  libcurl().easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, patience);
  libcurl().easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  libcurl().easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, std::max(1L, patience / 1000));
  if (!request.may_use_proxy) libcurl().easy_setopt(curl, CURLOPT_NOPROXY, "*");
  if (!request.authorities.empty())
    libcurl().easy_setopt(curl, CURLOPT_CAINFO, request.authorities.c_str());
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
  if (!handle_) handle_.reset(libcurl().easy_init(), libcurl().easy_cleanup);
  CURL* curl = handle_.get();
  libcurl().easy_reset(curl);
  HttpReply reply;
  Body body{reply.body, request.most_kept};
  const auto headers = header_list(request);
  set_connection(curl, request);
  set_method(curl, request);
  libcurl().easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  libcurl().easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  libcurl().easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  libcurl().easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  libcurl().easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
  Clock::time_point deadline = Clock::time_point::max();
  libcurl().easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  libcurl().easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_given_up);
  libcurl().easy_setopt(curl, CURLOPT_XFERINFODATA, &deadline);
  const CURLcode result = libcurl().easy_perform(curl);
  if (result == CURLE_ABORTED_BY_CALLBACK) throw Stopped();
  if (result != CURLE_OK) {
    return {.failure = libcurl().easy_strerror(result),
            .is_untrusted =
                result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE,
            .has_timed_out = result == CURLE_OPERATION_TIMEDOUT};
  }
  libcurl().easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_off_t seconds = 0;
  libcurl().easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  reply.retry_after = std::clamp<curl_off_t>(seconds, 0, INT32_MAX) * 1s;
  return reply;
}

bool is_url(const std::string& text) {
  return libcurl().url_set(owned(libcurl().url(), libcurl().url_cleanup).get(), CURLUPART_URL,
                           text.c_str(), 0) == CURLUE_OK;
}

std::string url_encoded(std::string_view text) {
  if (text.empty()) return "";
  char* encoded = libcurl().easy_escape(nullptr, text.data(), static_cast<int>(text.size()));
  return owned(encoded, libcurl().free).get();
}

std::string url_decoded(std::string_view text) {
  if (text.empty()) return "";
  char* decoded =
      libcurl().easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), nullptr);
  return owned(decoded, libcurl().free).get();
}

}  // namespace wal2json::command
