#include "command/store/s3.h"

#include "command/base/json.h"
#include "command/base/process.h"
#include "command/store/bucket.h"

namespace wal2json::command {
namespace {

constexpr uint64_t kPartSize = uint64_t{8} << 20;

// S3 copies at most 5 GB at once, and is silent while it does.
constexpr uint64_t kLargestCopy = uint64_t{256} << 20;

// An object that is sent in parts. Those of one that is never finished would be paid for.
class Parts {
 public:
  Parts(Bucket& bucket, std::string key)
      : bucket_(bucket),
        key_(std::move(key)),
        query_("uploadId=" +
               url_encoded(xml_element(bucket.send({"POST", key_, "uploads="}).body, "UploadId"))) {
  }

  ~Parts() {
    try {
      if (!is_finished_) bucket_.send_once({"DELETE", key_, query_});
    } catch (...) {  // NOLINT(bugprone-empty-catch): the error that has led here says more
    }
  }

  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  size_t count() const { return count_; }

  void add(std::string_view bytes, std::vector<std::string> headers = {}) {
    const HttpReply reply =
        bucket_.send({"PUT", key_, fmt::format("partNumber={}&{}", ++count_, query_),
                      std::move(headers), bytes});
    if (!reply.is_success()) throw lost();
    const std::string tag = xml_element(reply.body, "ETag");
    list_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", count_,
                         tag.empty() ? reply.header("etag") : tag);
  }

  // After a lost reply the upload is gone, and the object is there.
  void finish() {
    const std::string body = "<CompleteMultipartUpload>" + list_ + "</CompleteMultipartUpload>";
    is_finished_ = bucket_.send({"POST", key_, query_, {}, body}).is_success() ||
                   bucket_.send({"HEAD", key_}).is_success();
    if (!is_finished_) throw lost();
  }

 private:
  Error lost() const {
    return {Error::kTransient, fmt::format("the upload of {} was aborted", in_quotes(key_))};
  }

  Bucket& bucket_;
  const std::string key_;
  const std::string query_;
  std::string list_;
  size_t count_ = 0;
  bool is_finished_ = false;
};

void put_object(Bucket& bucket, const std::string& key, std::string_view bytes) {
  const HttpReply reply = bucket.send({"PUT", key, "", {}, bytes});
  if (reply.is_success()) return;
  throw Error(Error::kPermanent,
              fmt::format("could not PUT {}: {}", in_quotes(key), reply.outcome()));
}

class ObjectUpload final : public Upload {
 public:
  ObjectUpload(Bucket& bucket, std::string key) : bucket_(bucket), key_(std::move(key)) {}

  // An object has 10,000 parts at most, so they grow.
  void write(std::string_view bytes) override {
    buffer_ += bytes;
    if (buffer_.size() < kPartSize * (1 + (parts_ ? parts_->count() / 1000 : 0))) return;
    if (!parts_) parts_.emplace(bucket_, key_);
    parts_->add(buffer_);
    buffer_.clear();
  }

  void finish() override {
    if (!parts_) return put_object(bucket_, key_, buffer_);
    if (!buffer_.empty()) parts_->add(buffer_);
    parts_->finish();
  }

 private:
  Bucket& bucket_;
  const std::string key_;
  std::string buffer_;
  std::optional<Parts> parts_;
};

class S3Store final : public Store {
 public:
  S3Store(const std::string& location, std::string bucket, std::string prefix)
      : Store(location), bucket_(std::move(bucket)), prefix_(std::move(prefix)) {}

  bool is_remote() const override { return true; }

  bool exists(const std::string& key) override {
    return bucket_.send({"HEAD", prefix_ + key}).is_success();
  }

  std::optional<std::string> get(const std::string& key, uint64_t offset, uint64_t size) override {
    BucketRequest request{"GET", prefix_ + key};
    if (size != 0) request.headers = {fmt::format("Range: bytes={}-{}", offset, offset + size - 1)};
    HttpReply reply = bucket_.send(request);
    return reply.is_success() ? std::optional(std::move(reply.body)) : std::nullopt;
  }

  std::vector<StoredObject> list(const std::string& folder, const std::string& after) override {
    std::vector<StoredObject> objects;
    for (std::string token;;) {
      const std::string page = list_page(folder, after, token);
      for (const std::string_view entry : xml_elements(page, "Contents")) {
        const std::string key = url_decoded(xml_element(entry, "Key"));
        if (key.ends_with('/')) continue;
        objects.push_back({key.substr(key.rfind('/') + 1),
                           json::to_number(xml_element(entry, "Size")),
                           aws_time(xml_element(entry, "LastModified"))});
      }
      if (xml_element(page, "IsTruncated") != "true") return objects;
      token = xml_element(page, "NextContinuationToken");
    }
  }

  // After a lost reply the condition fails on this very write.
  bool create(const std::string& key, std::string_view bytes) override {
    if (!has_conditions_) check_conditions();
    return put_if_new(key, bytes) || get(key, 0, 0) == bytes;
  }

  void replace(const std::string& key, std::string_view bytes) override {
    put_object(bucket_, prefix_ + key, bytes);
  }

  std::unique_ptr<Upload> upload(const std::string& key) override {
    return std::make_unique<ObjectUpload>(bucket_, prefix_ + key);
  }

  bool copy(const std::string& from, const std::string& to) override {
    const HttpReply found = bucket_.send({"HEAD", prefix_ + from});
    if (!found.is_success()) return false;
    const uint64_t size = json::to_number(found.header("content-length"));
    const std::string source = "x-amz-copy-source: " + bucket_.path_of(prefix_ + from);
    if (size <= kLargestCopy) return bucket_.send({"PUT", prefix_ + to, "", {source}}).is_success();
    Parts parts(bucket_, prefix_ + to);
    for (uint64_t start = 0; start < size; start += kLargestCopy) {
      parts.add("", {source, fmt::format("x-amz-copy-source-range: bytes={}-{}", start,
                                         std::min(start + kLargestCopy, size) - 1)});
    }
    parts.finish();
    return true;
  }

  void remove(const std::string& key) override { bucket_.send({"DELETE", prefix_ + key}); }

 private:
  std::string list_page(const std::string& folder, const std::string& after,
                        const std::string& token) {
    const std::string query =
        fmt::format("{}delimiter=%2F&encoding-type=url&list-type=2&prefix={}{}",
                    token.empty() ? "" : fmt::format("continuation-token={}&", url_encoded(token)),
                    url_encoded(prefix_ + folder),
                    after.empty() ? "" : "&start-after=" + url_encoded(prefix_ + folder + after));
    HttpReply reply = bucket_.send({"GET", "", query});
    if (!xml_element(reply.body, "IsTruncated").empty()) return std::move(reply.body);
    throw Error(Error::kPermanent,
                fmt::format("could not list {}: {}", label(folder), reply.outcome()),
                "Is the endpoint that of an S3 server?");
  }

  bool put_if_new(const std::string& key, std::string_view bytes) {
    return bucket_.send({"PUT", prefix_ + key, "", {"If-None-Match: *"}, bytes}).is_success();
  }

  // Some servers ignore the condition, and two writers would then overwrite each other.
  void check_conditions() {
    const std::string key = ".wal2json/probe";
    has_conditions_ = !put_if_new(key, "probe") || !put_if_new(key, "probe");
    if (has_conditions_) return;
    throw Error(Error::kPermanent, fmt::format("the server of {} ignores If-None-Match", label()),
                "Commits need conditional writes. Use a later release of it.");
  }

  Bucket bucket_;
  const std::string prefix_;  // empty, or with a slash at its end
  bool has_conditions_ = false;
};

}  // namespace

std::unique_ptr<Store> open_s3(const std::string& location) {
  const std::string path = location.substr(std::string_view("s3://").size()) + '/';
  const size_t slash = path.find('/');
  return std::make_unique<S3Store>(location, path.substr(0, slash), path.substr(slash + 1));
}

}  // namespace wal2json::command
