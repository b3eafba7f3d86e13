#include "wal2json/format/snapshot_records.h"

#include "wal2json/format/fields.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

constexpr std::string_view kMessagePrefix = "wal2json.snapshot";

void put_range(Buffer& out, const PartitionRange& range) {
  put_partition(out, range.partition, range.bound);
  out.put(R"(,"condition":)");
  put_optional_string(out, range.condition);
}

void put_parts(Buffer& out, std::span<const NamedTable> parts) {
  out.put(R"(,"tables":[)");
  for (const NamedTable& part : parts) {
    out.put('{');
    put_named_table(out, part);
    out.put("},");
  }
  out.close_list(']');
}

}  // namespace

void SnapshotRecords::start(const SnapshotSubject& subject, std::string_view token,
                            std::optional<Lsn> lsn, Lsn until) {
  if (!traits_.marks_snapshots) {
    emitter_.message(nullptr, {.prefix = kMessagePrefix, .content = token, .text = token});
    return;
  }
  Buffer& out = open_marker("snapshot_start", subject);
  if (!subject.parts.empty()) put_parts(out, subject.parts);
  out.put(R"(,"token":)");
  put_string(out, token);
  out.put(R"(,"lsn":)");
  put_optional_lsn(out, lsn);
  out.put(R"(,"until":)");
  put_lsn_string(out, until);
  close_marker(out);
}

void SnapshotRecords::stop(const SnapshotSubject& subject, uint64_t rows) {
  close_rows();
  if (!traits_.marks_snapshots) return;
  Buffer& out = open_marker("snapshot_stop", subject);
  out.put(R"(,"rows":)");
  put_integer(out, rows);
  close_marker(out);
}

void SnapshotRecords::close_rows() {
  if (std::exchange(in_document_, false)) emitter_.commit(kSnapshotTransaction);
  sink_.flush();
}

Buffer& SnapshotRecords::open_marker(std::string_view action, const SnapshotSubject& subject) {
  Buffer& out = sink_.open();
  out.put(R"({"action":")");
  out.put(action);
  out.put(R"(",)");
  put_named_table(out, subject.table);
  if (subject.range) put_range(out, *subject.range);
  return out;
}

void SnapshotRecords::close_marker(Buffer& out) {
  out.put('}');
  sink_.close_and_flush();
}

}  // namespace wal2json
