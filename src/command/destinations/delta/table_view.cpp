#include "command/destinations/delta/table_view.h"

#include "command/base/error.h"
#include "command/destinations/delta/log/table_log.h"
#include "command/destinations/delta/records.h"
#include "command/destinations/delta/rows/table_files.h"

namespace wal2json::command::delta {
namespace {

std::string entry_named(const Entries& entries, std::string_view start, const auto& rest) {
  const auto found = entries.find(fmt::format("{}{}", start, rest));
  return found != entries.end() ? found->second : "";
}

class LakeView final : public TableView {
 public:
  // The table's log must not have gone on to a later commit of the journal's.
  LakeView(Store& store, Journal& journal, Oid oid) : store_(store) {
    for (journal.read(); !read(journal, oid);) {
    }
  }

  bool fits(const TableSchema& schema) const override {
    return !record_ || record_->schema.has_same_values_as(schema);
  }

  void scan(const Table&, const std::function<void(TextRow)>& take) override {
    if (!record_) return;
    check_table(*record_);
    const std::span fields =
        std::span(record_->layout.fields()).first(record_->schema.columns.size());
    TableFiles files(store_, record_->folder);
    files.adopt(shown_.files);
    std::vector<RowBatch::Value> values(fields.size());
    for (const FileId file : files.ids()) {
      files.scan(file, fields, [&](const RowBatch& rows, size_t row, Place) {
        for (size_t column = 0; column < values.size(); ++column)
          values[column] = rows.at(row, column);
        take(values);
      });
    }
  }

 private:
  bool read(Journal& journal, Oid oid) {
    const Entries& entries = journal.entries();
    Entries about;
    for (const std::string& name : Checkpoint::entries_about(oid)) {
      if (entries.contains(name)) about[name] = entries.at(name);
    }
    checkpoint = Checkpoint::read(about);
    const std::string text = entry_named(entries, TableRecord::kEntry, oid);
    record_ = text.empty() ? std::nullopt : std::optional(TableRecord::parse(text));
    if (!record_) return true;
    const std::string& folder = record_->folder;
    const std::string stored = entry_named(entries, FolderRecord::kEntry, folder);
    const std::string publication = entry_named(entries, Publication::kEntry, folder);
    shown_ = TableLog(store_, folder).read();
    // Readers do not have that commit yet.
    if (!publication.empty() && shown_.number < Publication::parse(publication).version)
      checkpoint.position = 0;
    return entry_named(journal.read(), FolderRecord::kEntry, folder) == stored;
  }

  void check_table(const TableRecord& record) const {
    if (record.standing != Standing::kShown || shown_.number < 0)
      throw Error(Error::kTable, store_.label(record.folder) + " does not have it");
    const Json columns = Json::parse(Json::parse(shown_.metadata).value("schemaString", "null"));
    const auto has_layout = [&](bool is_mapped) {
      return columns == Json::parse(record.layout.schema_string(is_mapped));
    };
    if (!has_layout(false) && !has_layout(true))
      throw Error(Error::kTable, "someone else has changed its Delta table's schema");
  }

  Store& store_;
  std::optional<TableRecord> record_;
  TableVersion shown_;
};

}  // namespace

std::unique_ptr<TableView> view_table(Store& store, Journal& journal, Oid table) {
  return std::make_unique<LakeView>(store, journal, table);
}

}  // namespace wal2json::command::delta
