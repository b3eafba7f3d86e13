#pragma once

// Converts a database's text to UTF-8. The server would do it too, but fails at a character that
// has no form there, and would fail at that change for good. This writes U+FFFD, as the plugin
// does.

#include <mutex>
#include <unordered_map>

#include "command/pg/connection.h"

namespace wal2json::command::pgoutput {

class Transcoder {
 public:
  // Null unless the database's text needs converting.
  static std::unique_ptr<Transcoder> for_database(const Connection& sql);

  explicit Transcoder(const Connection& sql);

  const std::string& encoding() const { return encoding_; }

  // Any thread may call these. The server is asked once about each character.
  std::string to_utf8(std::string_view text);
  std::string from_utf8(std::string_view text);

 private:
  const std::string& converted(std::string_view character);

  const std::string encoding_;
  const int encoding_number_;
  std::mutex mutex_;
  Connection sql_;
  std::unordered_map<std::string, std::string> characters_;
};

}  // namespace wal2json::command::pgoutput
