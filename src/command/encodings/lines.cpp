// The plugin's lines as they are. A table's schema is repeated in each file that has rows of it.

#include "command/encodings/verbatim.h"

namespace wal2json::command {
namespace {

class Lines final : public Encoding {
 public:
  explicit Lines(Sink& sink) : sink_(sink) {}

  Destination::Written encode(const Change& change) override {
    if (change.is_element) {
      add_element(change);
    } else if (change.kind == Change::Kind::kOther && !elements_.empty()) {
      write_document(change.line, std::exchange(elements_, {}));
    } else {
      write_line(change);
    }
    return Destination::Written::kAll;
  }

 private:
  void write_line(const Change& change) {
    if (change.kind == Change::Kind::kSchema) {
      change.table->prepared = sink_.file_number();
    } else if (change.is_row() && !change.table->schema.record.empty()) {
      describe_in_this_file(*change.table);
    }
    sink_.write({.value = change.line});
  }

  void add_element(const Change& change) {
    if (change.from != Change::From::kLate) return add_item(elements_, change.line);
    write_document(R"({"change":[]})", std::string(change.line));
  }

  // `frame` is a document of format 1 that has no elements.
  void write_document(std::string_view frame, std::string elements) {
    const size_t place = std::min(frame.rfind(']'), frame.size());
    sink_.write({.value = elements.insert(0, frame.substr(0, place)).append(frame.substr(place))});
  }

  void describe_in_this_file(Table& table) {
    const auto* described_in = std::any_cast<uint64_t>(&table.prepared);
    if (described_in != nullptr && *described_in == sink_.file_number()) return;
    table.prepared = sink_.file_number();
    sink_.write({.value = table.schema.record});
  }

  Sink& sink_;
  std::string elements_;  // of the document that is to follow
};

}  // namespace

std::unique_ptr<Encoding> make_line_encoding(Sink& sink) {
  return std::make_unique<Lines>(sink);
}

}  // namespace wal2json::command
