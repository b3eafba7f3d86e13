#pragma once

// The parts of wal2json_check. An error means that the stream would not start, or would not do what
// an option says. A warning means that it would, perhaps with a result that was not wanted.

#include "plugin/server/server.h"

#include "plugin/functions/preview.h"
#include "plugin/functions/result_table.h"

namespace wal2json {

enum class Severity : bool { kWarning, kError };

class Findings {
 public:
  explicit Findings(FunctionCallInfo fcinfo) : result_(fcinfo) {}

  void add(Severity severity, std::string_view subject, std::string_view message,
           std::string_view hint) {
    result_.add({text_field(severity == Severity::kError ? "error" : "warning"),
                 text_field(subject), text_field(message), text_field(hint)});
  }

 private:
  ResultTable result_;
};

void check_server(Findings& findings);
void check_entries(Findings& findings, Preview& preview);
void check_identities(Findings& findings, Preview& preview);

}  // namespace wal2json
