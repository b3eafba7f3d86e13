// POSTs each batch as a JSON array, with the headers of the Standard Webhooks specification.

#include "command/base/crypto.h"
#include "command/base/http.h"
#include "command/destinations/log/call/receiver.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kFirstPatience = 30s;
constexpr Milliseconds kMostPatience = 8min;
constexpr size_t kShownOfBody = 300;

Answer::Kind kind_of_reply(const HttpReply& reply) {
  using enum Answer::Kind;
  if (reply.is_success()) return kDone;
  if (reply.status == 413) return kTooLarge;
  if (reply.status == 0) return reply.is_untrusted ? kRefused : kTryAgain;
  return reply.status == 408 || reply.status == 429 || reply.status >= 500 ? kTryAgain : kRefused;
}

// The words of the headers' values and of the URL, in each form that is sent, any of which may be a
// token.
std::vector<std::string> secrets_in(const CallSettings& settings) {
  constexpr size_t kShortestSecret = 4;
  const std::string rest = settings.url.substr(settings.url.find("//") + 2);
  const std::string login = url_decoded(rest.substr(0, rest.find('@')));
  std::string text = fmt::format("{} {} {}", rest, url_decoded(rest), to_base64(login));
  for (const std::string& header : settings.headers) text += header.substr(header.find(':'));
  std::vector<std::string> secrets;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(" :/?&=@", start), text.size());
    if (end - start >= kShortestSecret) secrets.push_back(text.substr(start, end - start));
  }
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

class Webhook final : public Receiver {
 public:
  explicit Webhook(const CallSettings& settings) : settings_(settings) {}

  // A receiver that needs longer than it is given would otherwise never get past this batch.
  Answer call(std::span<const std::string_view> records, const std::string& id) override {
    body_ = '[';
    for (const std::string_view record : records) body_.append(record) += ',';
    body_.back() = ']';
    const char* authorities = std::getenv("SSL_CERT_FILE");
    const HttpReply reply = client_.send({.method = "POST",
                                          .url = settings_.url,
                                          .headers = headers_for(id),
                                          .body = body_,
                                          .patience = patience_,
                                          .authorities = authorities != nullptr ? authorities : "",
                                          .most_kept = size_t{16} << 10});
    if (reply.has_timed_out) patience_ = std::min(2 * patience_, kMostPatience);
    if (reply.is_success()) return {};
    const std::string said = start_of(reply.body);
    return {kind_of_reply(reply), reply.outcome() + (said.empty() ? "" : ", " + said),
            reply.retry_after};
  }

 private:
  std::vector<std::string> headers_for(const std::string& id) const {
    const std::string time = fmt::to_string(wall_time().time_since_epoch() / 1s);
    std::vector<std::string> headers = settings_.headers;
    const auto is_type = [](const std::string& each) {
      return lower_case(each).starts_with("content-type:");
    };
    if (std::ranges::none_of(headers, is_type))
      headers.emplace_back("Content-Type: application/json");
    headers.push_back("webhook-id: " + id);
    headers.push_back("webhook-timestamp: " + time);
    if (settings_.signing_key.empty()) return headers;
    const std::string signature =
        hmac_sha256(settings_.signing_key, fmt::format("{}.{}.{}", id, time, body_));
    headers.push_back("webhook-signature: v1," + to_base64(signature));
    return headers;
  }

  // A receiver may repeat what it was sent.
  std::string start_of(std::string body) const {
    for (const std::string& secret : secrets_in(settings_)) {
      for (size_t place = 0; (place = body.find(secret, place)) != std::string::npos;) {
        body.replace(place++, secret.size(), "...");
      }
    }
    std::ranges::replace_if(
        body, [](char byte) { return static_cast<uint8_t>(byte) < ' '; }, ' ');
    return mended(trim(body).substr(0, kShownOfBody));
  }

  const CallSettings settings_;
  HttpClient client_;
  std::string body_;
  Milliseconds patience_ = kFirstPatience;
};

}  // namespace

std::unique_ptr<Receiver> make_webhook(const CallSettings& settings) {
  return std::make_unique<Webhook>(settings);
}

}  // namespace wal2json::command
