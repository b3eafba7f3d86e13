// The plugin's lines as they are. A table's schema is repeated in each file that has rows of it.

#include "command/encodings/verbatim.h"

namespace wal2json::command {
namespace {

class Lines final : public Encoding {
 public:
  explicit Lines(Sink& sink) : sink_(sink) {}

  Destination::Written encode(const Change& change) override {
    if (change.kind == Change::Kind::kSchema) {
      change.table->prepared = sink_.file_number();
    } else if (change.is_row() && !change.table->schema.record.empty()) {
      describe_in_this_file(*change.table);
    }
    sink_.write({.value = change.line});
    return Destination::Written::kAll;
  }

 private:
  void describe_in_this_file(Table& table) {
    const auto* described_in = std::any_cast<uint64_t>(&table.prepared);
    if (described_in != nullptr && *described_in == sink_.file_number()) return;
    table.prepared = sink_.file_number();
    sink_.write({.value = table.schema.record});
  }

  Sink& sink_;
};

}  // namespace

std::unique_ptr<Encoding> make_line_encoding(Sink& sink) {
  return std::make_unique<Lines>(sink);
}

}  // namespace wal2json::command
