#pragma once

// Decides which bytes of a string can go to the consumer as they are. The rest are damaged text.

#include "plugin/server/server.h"

namespace wal2json {

class SendableText {
 public:
  // Without `must_reach_utf8`, that is all text in the database's encoding. With it, it leaves out
  // what would fail on the way to a consumer of UTF-8.
  explicit SendableText(bool must_reach_utf8 = false);

  // The length of the longest start of `bytes` that can be sent.
  size_t length_in(std::string_view bytes) const;

  // How many bytes one replacement character stands for, at the start of what cannot be sent.
  size_t damaged_length_in(std::string_view bytes) const;

  // The encoding in which damaged text is not valid.
  const char* encoding_name() const;

 private:
  enum class Test : uint8_t { kUtf8, kOwnEncoding, kConversion };

  static Test test_for(bool must_reach_utf8);

  Test test_;
};

// Whether a name can hold bytes that the server fails to convert for a client of UTF-8.
bool notices_may_fail();

// A name for the text of a notice. The server raises an error in place of a notice that it cannot
// convert, so each byte that would fail becomes `mark`. Finding them catches errors, which would
// wipe out a report under way: never call it inside ereport() or an error context callback.
const char* name_for_notice(std::string_view name, char mark = '?');

}  // namespace wal2json
