#pragma once

// Turns a value of format 3 back into the text that the server's output function gives it, under
// that format's settings. The server reads that text back exactly.

#include <string>

#include "command/model/change.h"

namespace wal2json::command {

// As SQL. Under these a session writes and reads values as this text.
inline constexpr std::string_view kValueSettings =
    "SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = iso_8601;"
    "SET extra_float_digits = 1; SET bytea_output = hex; SET lc_monetary = 'C';"
    "SET search_path = pg_catalog, pg_temp; SET quote_all_identifiers = off;"
    "SET standard_conforming_strings = on; SET array_nulls = on; SET xmloption = content;";

// An item of an array or a field of a composite, with quotes where the server would put them.
void append_element(std::string_view item, char delimiter, std::string& text);
void append_field(std::string_view item, std::string& text);

// The cell must be a value.
void append_text(const Cell& cell, const DataType& type, std::string& text);

}  // namespace wal2json::command
