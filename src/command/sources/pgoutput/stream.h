#pragma once

// A slot of pgoutput's, with the looks at the catalog in their places between its transactions.

#include "command/sources/common/slot_reader.h"
#include "command/sources/pgoutput/context.h"

namespace wal2json::command::pgoutput {

std::unique_ptr<ChangeStream> follow_publications(Context& context, XidWatch& xids,
                                                  SilenceLimit& patience);

// As PeekCommits.
Result peek_published_commits(Connection& sql, const std::string& slot,
                              const std::vector<std::string>& publications, Lsn end,
                              std::string_view query);

}  // namespace wal2json::command::pgoutput
