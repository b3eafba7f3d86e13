#include "command/store/bucket.h"

#include <ranges>

#include "command/base/process.h"
#include "command/store/signature.h"

namespace wal2json::command {
namespace {

// With pauses that double from 50 ms. After that the engine starts again from the last commit.
constexpr int kMostTries = 8;

std::string encoded_key(std::string_view key) {
  std::string path;
  for (const auto part : std::views::split(key, '/')) {
    path += '/' + url_encoded({part.begin(), part.end()});
  }
  return path;
}

// A copy, or the end of an upload, can fail after its status has been sent.
bool has_failed_late(const BucketRequest& request, const HttpReply& reply) {
  return request.method != "GET" && reply.is_success() && !xml_element(reply.body, "Code").empty();
}

bool is_answer(const BucketRequest& request, const HttpReply& reply) {
  if (reply.status == 404) return xml_element(reply.body, "Code") != "NoSuchBucket";
  return reply.status == 412 || (reply.is_success() && !has_failed_late(request, reply));
}

// 409 is for two conditional writes at the same moment.
bool may_pass(const HttpReply& reply) {
  if (reply.status == 0) return !reply.is_untrusted;
  return reply.is_success() || reply.status == 408 || reply.status == 409 || reply.status == 429 ||
         (reply.status >= 500 && reply.status != 501) ||
         xml_element(reply.body, "Code") == "RequestTimeout";
}

}  // namespace

HttpReply Bucket::send(const BucketRequest& request) {
  for (int tries = 1;; ++tries) {
    HttpReply reply = send_once(request);
    if (is_answer(request, reply)) return reply;
    const bool is_passing = may_pass(reply) || (tries == 1 && adapt_to(reply));
    if (!is_passing || tries == kMostTries) {
      const std::string said = xml_element(reply.body, "Message");
      throw Error(is_passing ? Error::kTransient : Error::kPermanent,
                  fmt::format("could not {} {}: {}{}{}", request.method,
                              in_quotes(fmt::format("s3://{}/{}", name_, request.key)),
                              reply.outcome(), said.empty() ? "" : ", ", said),
                  reply.status == 403 ? "It takes s3:ListBucket, s3:GetObject, s3:PutObject, "
                                        "s3:DeleteObject and s3:AbortMultipartUpload."
                                      : "");
    }
    pause_for(25ms * (1 << tries));
  }
}

// The bucket may be in another region, and credentials may have run out.
bool Bucket::adapt_to(const HttpReply& refusal) {
  const std::string region = refusal.header("x-amz-bucket-region");
  const auto is_of_name = [](char byte) { return std::isalnum(byte) != 0 || byte == '-'; };
  if (!region.empty() && std::ranges::all_of(region, is_of_name)) region_ = region;
  credentials_.reset();
  return refusal.status != 0;
}

HttpReply Bucket::send_once(const BucketRequest& request) {
  if (!credentials_ || credentials_->expiry.value_or(WallTime::max()) < wall_time() + 5min) {
    credentials_ = find_aws_credentials(AwsSettings());
  }
  HttpRequest http{.method = request.method,
                   .url = url_of(request),
                   .headers = request.headers,
                   .body = request.body,
                   .authorities = settings_.authorities()};
  if (request.method == "PUT" || request.method == "POST")
    http.headers.emplace_back("Content-Type: application/octet-stream");
  sign_for_s3(http, *credentials_, region_, wall_time());
  return client_.send(http);
}

std::string Bucket::path_of(std::string_view key) const {
  return '/' + name_ + encoded_key(key);
}

// AWS's certificates do not cover a bucket's name that has a dot.
std::string Bucket::url_of(const BucketRequest& request) const {
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", region_, region_.starts_with("cn-") ? ".cn" : "");
  const std::string query = request.query.empty() ? "" : '?' + request.query;
  if (!endpoint_.empty()) return endpoint_ + path_of(request.key) + query;
  if (name_.find('.') != std::string::npos) return "https://" + host + path_of(request.key) + query;
  return fmt::format("https://{}.{}{}{}", name_, host,
                     request.key.empty() ? "/" : encoded_key(request.key), query);
}

}  // namespace wal2json::command
