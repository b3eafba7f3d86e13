#pragma once

// The command's targets. They share one program, since most of their build is common.

#include <functional>
#include <nlohmann/json.hpp>
#include <vector>

#include "../fuzz.h"
#include "command/base/error.h"

namespace wal2json::command::fuzz {

using Json = nlohmann::json;

void check_changes(std::string_view input);
void check_checkpoint(std::string_view input);
void check_config(std::string_view input);
void check_json(std::string_view input);
void check_pgoutput(std::string_view input);
void check_quantities(std::string_view input);
void check_state(std::string_view input);
void check_values(std::string_view input);

inline std::vector<std::string_view> split(std::string_view text, char mark) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(mark)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

inline bool is_slice_of(std::string_view whole, std::string_view part) {
  return part.empty() || (std::less_equal()(whole.begin(), part.begin()) &&
                          std::less_equal()(part.end(), whole.end()));
}

// nlohmann-json alone would stop at a NUL, and skip a byte order mark.
inline bool is_strict_json(std::string_view text) {
  return up_to_nul(text) == text && !text.starts_with("\uFEFF") && Json::accept(text);
}

}  // namespace wal2json::command::fuzz
