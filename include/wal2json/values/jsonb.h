#pragma once

// Writes a jsonb value with the same bytes as the server, and with no copy in between. `stored` is
// the value as it lies on disk, after its length header; pg_upgrade keeps that layout the same in
// every server version.

#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Many JSON parsers refuse to go deeper than this.
inline constexpr int kMaxJsonDepth = 100;

// Writes what jsonb_out gives. Writes nothing, and returns false, past kMaxJsonDepth levels.
[[nodiscard]] bool put_jsonb(Buffer& out, std::string_view stored);

// The same text as a JSON string. It overwrites `scratch`.
[[nodiscard]] bool put_jsonb_as_string(Buffer& out, std::string_view stored, Buffer& scratch);

}  // namespace wal2json
