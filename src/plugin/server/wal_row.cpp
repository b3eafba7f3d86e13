#include "plugin/server/wal_row.h"

#include "wal2json/bytes.h"

extern "C" {
#include "access/heapam_xlog.h"
}

namespace wal2json {
namespace {

template <typename Header>
const Header& header_of(XLogReaderState* record) {
  return *reinterpret_cast<const Header*>(XLogRecGetData(record));
}

// For a record that has a new tuple. Under logical decoding, its header always comes first.
bool points_to_chunks(XLogReaderState* record) {
  const char* tuple = XLogRecGetBlockData(record, 0, nullptr);
  return (load<uint16>(tuple + offsetof(xl_heap_header, t_infomask)) & HEAP_HASEXTERNAL) != 0;
}

std::optional<Action> action_of_single_row(XLogReaderState* record) {
  switch (XLogRecGetInfo(record) & XLOG_HEAP_OPMASK) {
    case XLOG_HEAP_INSERT: {
      const uint8 flags = header_of<xl_heap_insert>(record).flags;
      const bool is_plain =
          (flags & XLH_INSERT_CONTAINS_NEW_TUPLE) != 0 && (flags & XLH_INSERT_IS_SPECULATIVE) == 0;
      if (is_plain && !points_to_chunks(record)) return Action::kInsert;
      break;
    }
    case XLOG_HEAP_UPDATE:
    case XLOG_HEAP_HOT_UPDATE: {
      const uint8 flags = header_of<xl_heap_update>(record).flags;
      const bool is_plain = (flags & XLH_UPDATE_CONTAINS_NEW_TUPLE) != 0;
      if (is_plain && !points_to_chunks(record)) return Action::kUpdate;
      break;
    }
    case XLOG_HEAP_DELETE:
      if ((header_of<xl_heap_delete>(record).flags & XLH_DELETE_IS_SUPER) == 0) {
        return Action::kDelete;
      }
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<WalRow> read_lone_row(XLogReaderState* record) {
  if (XLogRecGetRmid(record) == RM_HEAP_ID) {
    const auto action = action_of_single_row(record);
    if (action) return WalRow{*action, file_of_first_block(record), false};
  } else if (XLogRecGetRmid(record) == RM_HEAP2_ID &&
             (XLogRecGetInfo(record) & XLOG_HEAP_OPMASK) == XLOG_HEAP2_MULTI_INSERT) {
    const uint8 flags = header_of<xl_heap_multi_insert>(record).flags;
    return WalRow{Action::kInsert, file_of_first_block(record),
                  (flags & XLH_INSERT_LAST_IN_MULTI) != 0};
  }
  return std::nullopt;
}

}  // namespace wal2json
