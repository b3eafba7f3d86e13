#pragma once

// All that is fixed for one session. It never changes, so the copies' threads share it.

#include "command/sources/common/slot_context.h"
#include "command/sources/pgoutput/catalog_queries.h"
#include "command/sources/pgoutput/facts.h"
#include "command/sources/pgoutput/hasher.h"
#include "command/sources/pgoutput/transcoder.h"

namespace wal2json::command::pgoutput {

// The two that the command keeps for a slot, unless the user names others.
struct OwnPublications {
  explicit OwnPublications(const std::string& slot);

  std::string changes;  // has the tables whose updates and deletes say which row they are of
  std::string inserts;  // has the others, since the server would refuse to update those otherwise
};

std::vector<std::string> publications_for(const Options& options, const std::string& slot);

struct Setup {
  // Throws if an option is wrong, or cannot be honoured.
  Setup(const SourceSettings& settings, Connection& sql);

  bool keeps_publications() const { return !options.filters.publications; }
  bool wants_updates() const {
    return options.filters.actions.contains(Action::kUpdate) ||
           options.filters.actions.contains(Action::kDelete);
  }

  // Of a column that the options do not withhold.
  bool cannot_send(const ColumnFacts& column) const {
    return major < 18 && column.generated == 's' && column.treatment != Treatment::kWithhold;
  }

  // SQL after which a session writes values and names as the format has them.
  std::string session_settings() const;

  const PluginOptions given;  // with the server's defaults
  const Options options;
  const FormatTraits traits;
  const std::string slot;
  const int major;
  const bool takes_snapshots;
  const bool takes_any_bytes;  // text from a SQL_ASCII database is kept as it is
  const std::vector<std::string> publications;
  const CatalogQueries queries;
  const Hasher hasher;
  const std::unique_ptr<Transcoder> transcoder;  // null if text needs no converting
  const std::optional<int> money_scale;          // if the format shows it, and it is not 2
};

}  // namespace wal2json::command::pgoutput
