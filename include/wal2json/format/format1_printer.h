#pragma once

// Format 1's punctuation, compact or pretty. It is the only code that knows the difference between
// the two.

#include <cstdint>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// How deep a line of format 1 is indented under pretty-print.
enum Depth : uint8_t { kOutside, kInDocument, kInChangeList, kInChange, kInKeys };

class Format1Printer {
 public:
  Format1Printer(Buffer& out, bool pretty) : out_(out), pretty_(pretty) {}

  Buffer& out() const { return out_; }
  uint32_t separator_size() const { return pretty_ ? 2 : 1; }

  void line_break() const {
    if (pretty_) out_.put('\n');
  }

  void indent(Depth depth) const {
    if (pretty_) out_.put(std::string_view("\t\t\t\t", depth));
  }

  // These two write a member's name, and return the buffer for its value.
  [[gnu::always_inline]] Buffer& first_member(Depth depth, std::string_view name) const {
    line_break();
    indent(depth);
    out_.put('"');
    out_.put(name);
    out_.put("\":");
    if (pretty_) out_.put(' ');
    return out_;
  }

  [[gnu::always_inline]] Buffer& member(Depth depth, std::string_view name) const {
    out_.put(',');
    return first_member(depth, name);
  }

  void separate_items() const {
    out_.put(',');
    if (pretty_) out_.put(' ');
  }

  // Ends an array whose items were each written with a separator after them.
  void close_array() const {
    if (out_.back() != '[') out_.drop(separator_size());
    out_.put(']');
  }

  void close_object(Depth depth) const {
    line_break();
    indent(depth);
    out_.put('}');
  }

 private:
  Buffer& out_;
  bool pretty_;
};

}  // namespace wal2json
