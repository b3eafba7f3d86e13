#include "command/pg/wal.h"

#include <cstring>

namespace wal2json::command {
namespace {

// The sizes of the headers in the server's access/xlog_internal.h.
constexpr size_t kFirstPageHeaderSize = 40;
constexpr size_t kPageHeaderSize = 24;

// XLogRecord, in the server's access/xlogrecord.h. Records are aligned to 8 bytes.
struct RecordHeader {
  uint32_t length;
  uint32_t xid;
  Lsn previous;  // 0 only in the first record, which pg_resetwal writes
  uint64_t rest;
};

std::string read_wal(Connection connection, Lsn start, Lsn end) {
  constexpr size_t kMessageHeaderSize = 25;
  connection.query("START_REPLICATION PHYSICAL " + lsn_text(start));
  std::string wal;
  for (CopyData data; wal.size() < end - start;) {
    const Connection::Copy state = connection.next_copy_data(data);
    if (state == Connection::Copy::kEnded) {
      connection.finish_copy();
      throw Error(Error::kTransient, "the server has ended the stream");
    }
    if (state == Connection::Copy::kNothingYet) {
      if (!connection.wait_for_input(kTick)) throw_if_stopped();
      connection.receive();
    } else if (data.bytes.starts_with('w')) {
      wal += data.bytes.substr(kMessageHeaderSize);
    }
  }
  return wal.substr(0, end - start);
}

std::string without_page_headers(std::string_view segment, size_t page_size) {
  std::string records;
  for (size_t start = 0; start < segment.size(); start += page_size) {
    const std::string_view page = segment.substr(start, page_size);
    records +=
        page.substr(std::min(page.size(), start == 0 ? kFirstPageHeaderSize : kPageHeaderSize));
  }
  return records;
}

bool starts_wal_and_has_no_transaction(std::string_view records) {
  RecordHeader header{};
  for (size_t start = 0; start < records.size(); start += (size_t{header.length} + 7) / 8 * 8) {
    if (records.size() - start < sizeof header) return false;
    std::memcpy(&header, records.data() + start, sizeof header);
    const bool is_first = start == 0;
    if (header.length < sizeof header || header.xid != 0 || (header.previous == 0) != is_first) {
      return false;
    }
  }
  return !records.empty();
}

}  // namespace

bool is_at_start_of_wal(Connection& sql, const Slot& slot) {
  const Result sizes =
      sql.query("SELECT wal_block_size, bytes_per_wal_segment FROM pg_catalog.pg_control_init()");
  const uint64_t segment_size = sizes.number(0, "bytes_per_wal_segment");
  if (segment_size == 0 || slot.restart == 0) return false;
  const Lsn start = slot.restart / segment_size * segment_size;
  if (slot.confirmed - start > segment_size) return false;
  return starts_wal_and_has_no_transaction(without_page_headers(
      read_wal(sql.another(Connection::Mode::kReplication), start, slot.confirmed),
      sizes.number(0, "wal_block_size")));
}

}  // namespace wal2json::command
