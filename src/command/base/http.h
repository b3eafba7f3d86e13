#pragma once

// HTTP requests, on connections that are kept. Certificates are checked, and no redirect is
// followed.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  // each is "Name: value"
  std::string_view body;
  Milliseconds patience = 30s;  // with a peer that neither takes nor gives a byte
  bool may_use_proxy = true;
  std::string authorities;      // a file of the certificates to trust, in place of the system's
  size_t most_kept = SIZE_MAX;  // of the reply's body
};

struct HttpReply {
  bool is_success() const { return status / 100 == 2; }

  // Takes a name in lower case. Empty if there is none.
  std::string header(const std::string& name) const;

  // Such as "status 503", or why there was no reply.
  std::string outcome() const;

  long status = 0;  // 0 if no whole reply came
  std::string failure;
  bool is_untrusted = false;  // the failure is a certificate's
  bool has_timed_out = false;
  Milliseconds retry_after{};
  std::map<std::string, std::string> headers;
  std::string body;
};

class HttpClient {
 public:
  HttpReply send(const HttpRequest& request);

 private:
  std::shared_ptr<void> handle_;
};

bool is_url(const std::string& text);

// Leaves only letters, digits and -._~ as they are.
std::string url_encoded(std::string_view text);
std::string url_decoded(std::string_view text);

}  // namespace wal2json::command
