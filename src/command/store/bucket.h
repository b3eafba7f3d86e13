#pragma once

// Signed requests to one S3 bucket, repeated after throttling and lost replies.

#include "command/store/aws_settings.h"

namespace wal2json::command {

struct BucketRequest {
  std::string method;
  std::string key;    // empty for the bucket itself
  std::string query;  // encoded and sorted, as the signature needs it
  std::vector<std::string> headers;
  std::string_view body;
};

class Bucket {
 public:
  explicit Bucket(std::string name) : name_(std::move(name)) {}

  // Gives a success, or says that the key or the upload is missing (404) or that a condition has
  // failed (412). It throws at anything else.
  HttpReply send(const BucketRequest& request);

  HttpReply send_once(const BucketRequest& request);

  // As a header that names an object needs it.
  std::string path_of(std::string_view key) const;

 private:
  std::string url_of(const BucketRequest& request) const;
  bool adapt_to(const HttpReply& refusal);

  const std::string name_;
  const AwsSettings settings_;
  const std::string endpoint_ = settings_.endpoint("S3");
  std::string region_ = settings_.region();
  std::optional<AwsCredentials> credentials_;
  HttpClient client_;
};

}  // namespace wal2json::command
