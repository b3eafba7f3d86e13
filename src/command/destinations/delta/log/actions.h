#pragma once

// The actions of Delta's log, and the table that they add up to.

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "command/destinations/delta/values/layout.h"

namespace wal2json::command::delta {

using Json = nlohmann::json;
using Actions = std::vector<Json>;  // each is an object with one member

struct DataFile {
  // Takes what an add action has.
  static DataFile from(const Json& add);
  Json as_add(bool changes_data) const;

  // Within the table's folder.
  std::string name() const;

  // 0 if the statistics do not say.
  uint64_t rows() const;

  std::string path;  // as the log has it
  uint64_t size = 0;
  int64_t modified = 0;
  std::string statistics;
  std::string vector;  // the descriptor of its deletion vector, as JSON, or empty
};

using Files = std::map<std::string, std::shared_ptr<const DataFile>>;  // by path

struct TableVersion {
  void apply(const Json& action);

  bool is_ours() const;

  // Throws an error of the kind kTable if a writer would have to do what we do not.
  void check_features() const;

  int64_t number = -1;  // before the first
  std::string protocol;
  std::string metadata;
  std::map<std::string, Json> transactions;  // by application
  Files files;
};

// The actions that turn the one's files into those.
Actions file_actions(const Files& before, const Files& after, bool changes_data);

// Those that give the table that layout, and the features that it and those files need.
Actions table_actions(const TableVersion& table, const Layout& layout, const Files& files,
                      Milliseconds retention);

Json position_action(Lsn position);

// It begins a commit, and has an id that tells it from any other.
Json commit_info(std::string_view operation);

int64_t milliseconds_now();

}  // namespace wal2json::command::delta
