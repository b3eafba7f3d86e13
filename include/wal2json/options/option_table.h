#pragma once

// The table of options. Each is one row there, which says how its value is read and which formats
// accept it.

#include <cstdint>
#include <span>
#include <string_view>

#include "wal2json/options/options.h"

namespace wal2json {

// A set of format versions.
enum Formats : uint8_t {
  kFormat1 = 1 << 1,
  kFormat2 = 1 << 2,
  kFormat3 = 1 << 3,
  kFormats1And2 = kFormat1 | kFormat2,
  kFormats2And3 = kFormat2 | kFormat3,
  kAllFormats = kFormat1 | kFormat2 | kFormat3,
};

struct OptionSpec {
  std::string_view name;
  void (*apply)(Options&, const Argument&, const ServerSyntax&);
  Formats formats;               // those that accept it
  std::string_view alternative;  // the hint for a format that does not

  bool accepted_by(int format_version) const { return (formats >> format_version & 1) != 0; }
};

// Every option there is.
std::span<const OptionSpec> option_table();

}  // namespace wal2json
