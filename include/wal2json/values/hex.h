#pragma once

// Writes bytes, UUIDs and WAL positions in hexadecimal, with the same digits as the server.

#include <cstdint>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Two lower-case digits for each byte.
void put_hex(Buffer& out, std::string_view bytes);

// The 16 bytes at `bytes`, in the 8-4-4-4-12 form.
void put_uuid(Buffer& out, const char* bytes);

// A WAL position as the server prints it: 0/16B3748.
void put_lsn(Buffer& out, uint64_t lsn);

}  // namespace wal2json
