#pragma once

// Schema changes for a format that has no records for them. Each is a transactional logical
// message, which any consumer of the format can parse, and its content is format 3's record. Those
// of kSnapshotTransaction stand alone.

#include <string_view>

#include "wal2json/format/emitter.h"

namespace wal2json {

class SchemaMessages {
 public:
  static constexpr std::string_view kPrefix = "wal2json.schema";

  // `content` is a buffer that the emitter does not use.
  SchemaMessages(Emitter& emitter, Buffer& content) : emitter_(emitter), content_(content) {}

  // An R record that has only the table's name and OID.
  void name(const Transaction& transaction, const NamedTable& table, Lsn lsn);
  void gone(const Transaction& transaction, const Gone& gone);
  void stale(const Transaction& transaction, const Stale& stale);

 private:
  void open(std::string_view action);
  void close(const Transaction& transaction, Lsn lsn);

  Emitter& emitter_;
  Buffer& content_;
};

}  // namespace wal2json
