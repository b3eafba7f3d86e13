#pragma once

// Format 1: a document for each transaction, with a row's names, types and values in parallel
// arrays. Under the options of the original wal2json, its bytes are the original's.

#include "wal2json/format/emitter.h"
#include "wal2json/format/format1_documents.h"
#include "wal2json/options/options.h"

namespace wal2json {

class Format1 final : public Emitter {
 public:
  Format1(const Options& options, Sink& sink, Buffer& scratch);

  const Layout& compile(const Table& table, Arena& arena) override;
  void begin(const Transaction& transaction) override;
  void change(const Transaction& transaction, const Change& change) override;
  void truncate(const Transaction& transaction, const Truncate& truncate) override;
  void commit(const Transaction& transaction) override;
  void message(const Transaction* transaction, const Message& message) override;

 private:
  const Options& options_;
  Buffer& scratch_;
  Format1Documents documents_;
};

}  // namespace wal2json
