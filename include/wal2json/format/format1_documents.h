#pragma once

// Wraps format 1's changes in documents and cuts those into messages: a message for each
// transaction, for each change (write-in-chunks), or for each part (split-size). The commit itself
// writes only one message, since any written there carries the end position.

#include <cstddef>
#include <cstdint>

#include "wal2json/format/emitter.h"
#include "wal2json/format/format1_printer.h"
#include "wal2json/options/options.h"

namespace wal2json {

class Format1Documents {
 public:
  Format1Documents(const Options& options, Sink& sink, Buffer& scratch);

  void begin(const Transaction& transaction);
  void commit();

  // Between these two calls the caller writes the members of one change.
  Format1Printer open_change();
  void close_change(const Transaction& transaction);

  // Likewise, for a change outside any transaction, which gets a document of its own.
  Format1Printer open_lone_change();
  void close_lone_change();

 private:
  enum class Framing : uint8_t { kWhole, kChunks, kParts };

  Format1Printer printer(Buffer& out) const { return {out, options_.pretty_print}; }
  void put_header(Buffer& out, const Transaction* transaction, bool partial) const;
  void put_change_start(Buffer& out) const;
  void put_footer(Buffer& out) const;
  void open_document(const Transaction* transaction);
  void move_change_to_part(const Transaction& transaction);
  void send_partial_document(const Transaction& transaction);

  const Options& options_;
  Sink& sink_;
  Buffer& scratch_;  // holds a change until it is known which part it fits in
  Framing framing_;
  Buffer* message_ = nullptr;
  size_t header_start_ = 0;
  size_t header_size_ = 0;
  bool has_changes_ = false;
  uint64_t part_ = 0;  // 0 until the transaction turns out to need splitting
};

}  // namespace wal2json
