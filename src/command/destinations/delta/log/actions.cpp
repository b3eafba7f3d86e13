#include "command/destinations/delta/log/actions.h"

#include "command/base/error.h"
#include "command/base/http.h"
#include "command/base/json.h"

namespace wal2json::command::delta {
namespace {

constexpr const char* kApplication = "wal2json";
constexpr const char* kMappingMode = "delta.columnMapping.mode";
constexpr const char* kLastColumnId = "delta.columnMapping.maxColumnId";

// From these versions on, a protocol lists its features.
constexpr int kListingReader = 3;
constexpr int kListingWriter = 7;

// These ask nothing of us, as long as no property turns them on.
const std::set<std::string, std::less<>> kKnownFeatures{
    "appendOnly",      "changeDataFeed",      "checkConstraints", "columnMapping",
    "deletionVectors", "generatedColumns",    "identityColumns",  "invariants",
    "timestampNtz",    "vacuumProtocolCheck", "variantType"};

std::string vector_in(const Json& action) {
  Json vector = action.value("deletionVector", Json());
  if (vector.is_null()) return "";
  vector.erase("maxRowIndex");
  if (vector.value("offset", Json()).is_null()) vector.erase("offset");
  return vector.dump();
}

Json as_remove(const DataFile& file, bool changes_data) {
  Json remove{{"path", file.path},
              {"deletionTimestamp", milliseconds_now()},
              {"dataChange", changes_data},
              {"extendedFileMetadata", true},
              {"partitionValues", Json::object()},
              {"size", file.size}};
  if (!file.vector.empty()) remove["deletionVector"] = Json::parse(file.vector);
  return {{"remove", remove}};
}

bool has_same(const Files& files, const DataFile& file) {
  const auto found = files.find(file.path);
  return found != files.end() && found->second->vector == file.vector;
}

Json first_metadata() {
  return {{"id", new_uuid()},
          {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
          {"configuration", Json::object()},
          {"createdTime", milliseconds_now()}};
}

// Readers must know each of those features too.
Json protocol_with(Json protocol, const std::set<std::string>& features) {
  const auto add = [&](const char* list, const std::string& feature) {
    if (std::ranges::count(protocol[list], Json(feature)) == 0) protocol[list].push_back(feature);
  };
  for (const std::string& feature : features) {
    add("readerFeatures", feature);
    add("writerFeatures", feature);
    protocol["minReaderVersion"] = kListingReader;
    protocol["minWriterVersion"] = kListingWriter;
  }
  return protocol;
}

void set_retention(Json& configuration, Milliseconds retention) {
  const std::string interval = fmt::format(
      "interval {} seconds", std::chrono::ceil<std::chrono::seconds>(retention).count());
  configuration["delta.deletedFileRetentionDuration"] = interval;
  configuration["delta.logRetentionDuration"] = interval;
}

}  // namespace

DataFile DataFile::from(const Json& add) {
  const Json statistics = add.value("stats", Json());
  return {add.at("path"), add.at("size"), add.at("modificationTime"),
          statistics.is_string() ? statistics.get<std::string>() : "", vector_in(add)};
}

Json DataFile::as_add(bool changes_data) const {
  Json add{{"path", path},
           {"partitionValues", Json::object()},
           {"size", size},
           {"modificationTime", modified},
           {"dataChange", changes_data}};
  if (!statistics.empty()) add["stats"] = statistics;
  if (!vector.empty()) add["deletionVector"] = Json::parse(vector);
  return {{"add", add}};
}

// No log may lead outside its own folder.
std::string DataFile::name() const {
  std::string name = url_decoded(path);
  if (name.starts_with('/') || name.find(':') != name.npos || name.find("..") != name.npos)
    throw Error(Error::kTable, fmt::format("its file {} is in another folder", in_quotes(path)));
  return name;
}

uint64_t DataFile::rows() const {
  return parse_number(json::find(statistics, "numRecords")).value_or(0);
}

// The actions of a commit have no order, so a remove spares a file that has another vector by now.
void TableVersion::apply(const Json& action) {
  if (action.contains("add")) {
    const auto file = std::make_shared<const DataFile>(DataFile::from(action["add"]));
    files[file->path] = file;
  } else if (action.contains("remove")) {
    const DataFile removed{.path = action["remove"].at("path"),
                           .vector = vector_in(action["remove"])};
    if (has_same(files, removed)) files.erase(removed.path);
  } else if (action.contains("metaData")) {
    metadata = action["metaData"].dump();
  } else if (action.contains("protocol")) {
    protocol = action["protocol"].dump();
  } else if (action.contains("txn")) {
    transactions[action["txn"].at("appId")] = action["txn"];
  }
}

bool TableVersion::is_ours() const {
  return number < 0 || transactions.contains(kApplication);
}

void TableVersion::check_features() const {
  if (number < 0) return;
  const auto refuse = [](std::string_view what) {
    throw Error(Error::kTable, fmt::format("another engine has given its Delta table {}", what),
                "Take that away again, or delete the table's folder.");
  };
  for (const Json& feature : Json::parse(protocol).value("writerFeatures", Json())) {
    if (!kKnownFeatures.contains(feature)) refuse("the feature " + feature.dump());
  }
  const Json configuration = Json::parse(metadata).value("configuration", Json());
  for (const auto& [name, value] : configuration.items()) {
    const bool is_switch = name == "delta.appendOnly" || name == "delta.enableChangeDataFeed";
    if ((is_switch && value == "true") || name.starts_with("delta.constraints."))
      refuse("the property " + name);
  }
}

Actions file_actions(const Files& before, const Files& after, bool changes_data) {
  Actions actions;
  for (const auto& [path, file] : before) {
    if (!has_same(after, *file)) actions.push_back(as_remove(*file, changes_data));
  }
  for (const auto& [path, file] : after) {
    if (!has_same(before, *file)) actions.push_back(file->as_add(changes_data));
  }
  return actions;
}

// A feature can never be taken away, so each is turned on as late as can be.
Actions table_actions(const TableVersion& table, const Layout& layout, const Files& files,
                      Milliseconds retention) {
  const bool is_new = table.number < 0;
  Json metadata = is_new ? first_metadata() : Json::parse(table.metadata);
  Json& configuration = metadata["configuration"];
  std::set<std::string> features;
  const bool is_mapped =
      layout.needs_column_mapping() || configuration.value(kMappingMode, "none") != "none";
  if (is_mapped) {
    const uint64_t last = parse_number(configuration.value(kLastColumnId, "")).value_or(0);
    configuration[kLastColumnId] = fmt::to_string(std::max<uint64_t>(last, layout.last_id() + 1));
    configuration[kMappingMode] = "name";
    features.insert("columnMapping");
  }
  if (std::ranges::any_of(files, [](const auto& each) { return !each.second->vector.empty(); })) {
    configuration["delta.enableDeletionVectors"] = "true";
    features.insert("deletionVectors");
  }
  if (layout.has_local_timestamp()) features.insert("timestampNtz");
  set_retention(configuration, retention);
  metadata["schemaString"] = layout.schema_string(is_mapped);
  metadata["partitionColumns"] = Json::array();

  const Json first_protocol{{"minReaderVersion", 1}, {"minWriterVersion", 2}};
  const Json protocol =
      protocol_with(is_new ? first_protocol : Json::parse(table.protocol), features);
  Actions actions;
  if (protocol.dump() != table.protocol) actions.push_back({{"protocol", protocol}});
  if (metadata.dump() != table.metadata) actions.push_back({{"metaData", metadata}});
  return actions;
}

Json position_action(Lsn position) {
  return {{"txn",
           {{"appId", kApplication}, {"version", position}, {"lastUpdated", milliseconds_now()}}}};
}

Json commit_info(std::string_view operation) {
  return {{"commitInfo",
           {{"timestamp", milliseconds_now()},
            {"operation", operation},
            {"operationParameters", Json::object()},
            {"engineInfo", "wal2json/" WAL2JSON_VERSION},
            {"txnId", new_uuid()}}}};
}

int64_t milliseconds_now() {
  return wall_time().time_since_epoch().count();
}

}  // namespace wal2json::command::delta
