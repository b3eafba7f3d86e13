#pragma once

// The records around a snapshot's rows, in any format. The rows themselves are ordinary inserts of
// kSnapshotTransaction.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wal2json/format/emitter.h"
#include "wal2json/format/formats.h"

namespace wal2json {

inline constexpr Transaction kSnapshotTransaction{.is_snapshot = true};

// The part of a table that one of its partitions holds. The texts are unset if they would show
// values of a column that is not sent.
struct PartitionRange {
  NamedTable partition;
  std::optional<std::string_view> bound;      // FOR VALUES ..., or DEFAULT
  std::optional<std::string_view> condition;  // an SQL expression that is true of just its rows
};

// What a snapshot is a copy of.
struct SnapshotSubject {
  NamedTable table;
  std::optional<PartitionRange> range;
  std::span<const NamedTable> parts;  // its partitions that are sent under their own names
};

class SnapshotRecords {
 public:
  SnapshotRecords(const FormatTraits& traits, Emitter& emitter, Sink& sink)
      : traits_(traits), emitter_(emitter), sink_(sink) {}

  // Each of these two is a message of its own, even among batches.
  void start(const SnapshotSubject& subject, std::string_view token, std::optional<Lsn> lsn,
             Lsn until);
  void stop(const SnapshotSubject& subject, uint64_t rows);

  // Call it before each row.
  const Transaction& open_rows() {
    if (traits_.needs_documents && !in_document_) [[unlikely]] {
      in_document_ = true;
      emitter_.begin(kSnapshotTransaction);
    }
    return kSnapshotTransaction;
  }

  // Ends the message that the last rows are in. More rows may follow.
  void close_rows();

 private:
  Buffer& open_marker(std::string_view action, const SnapshotSubject& subject);
  void close_marker(Buffer& out);

  const FormatTraits& traits_;
  Emitter& emitter_;
  Sink& sink_;
  bool in_document_ = false;
};

}  // namespace wal2json
