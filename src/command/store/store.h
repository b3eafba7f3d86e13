#pragma once

// Objects by key, in a folder or in S3. A key is a path below the store's top, and a folder's name
// ends with a slash. Whatever a function has done when it returns survives a crash.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command {

struct StoredObject {
  std::string name;  // within its folder
  uint64_t size = 0;
  WallTime modified;
};

// A new object that is written bit by bit. Nobody may rely on it until it is finished.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

class Store {
 public:
  explicit Store(std::string top) : top(std::move(top)) {}
  virtual ~Store() = default;

  // For messages.
  std::string label(std::string_view key = "") const {
    return in_quotes(key.empty() ? top : fmt::format("{}/{}", top, key));
  }

  // Whether each request costs a round trip, and perhaps money.
  virtual bool is_remote() const = 0;

  virtual bool exists(const std::string& key) = 0;

  // Nothing if there is no such object. A size of 0 stands for all of it.
  virtual std::optional<std::string> get(const std::string& key, uint64_t offset = 0,
                                         uint64_t size = 0) = 0;

  // Those directly in the folder whose names are above `after`, in order.
  virtual std::vector<StoredObject> list(const std::string& folder,
                                         const std::string& after = "") = 0;

  // Readers see all of it or nothing. The first gives false if the key has other bytes already.
  virtual bool create(const std::string& key, std::string_view bytes) = 0;
  virtual void replace(const std::string& key, std::string_view bytes) = 0;

  virtual std::unique_ptr<Upload> upload(const std::string& key) = 0;

  // For objects that never change. Gives false if the first is missing.
  virtual bool copy(const std::string& from, const std::string& to) = 0;

  // One that is missing is no error.
  virtual void remove(const std::string& key) = 0;

  const std::string top;
};

// Takes a folder's path, or s3://BUCKET/PREFIX with no slash at its end.
std::unique_ptr<Store> open_store(const std::string& location);

inline bool is_in_s3(std::string_view location) {
  return location.starts_with("s3://");
}

}  // namespace wal2json::command
