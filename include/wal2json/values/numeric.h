#pragma once

// Writes a numeric with the same bytes as the server, straight from its stored digits.

#include <cstdint>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Writes what numeric_out gives. `stored` is the value as it lies on disk, after its length
// header; pg_upgrade keeps that layout the same in every server version.
void put_numeric(Buffer& out, std::string_view stored);

// Writes what cash_out gives in the C locale: -$1,234.56.
void put_money(Buffer& out, int64_t cents);

// Writes a count of a currency's smallest unit as a plain number with `scale` decimals: -1234.567.
void put_amount(Buffer& out, int64_t units, int scale);

// Writes what float8out gives for a value with few digits, as most that people enter are, at a
// fraction of the cost of the general method. Writes nothing, and returns false, for any other.
[[nodiscard]] bool put_short_decimal(Buffer& out, double value);

}  // namespace wal2json
