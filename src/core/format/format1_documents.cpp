#include "wal2json/format/format1_documents.h"

#include <algorithm>

#include "wal2json/format/fields.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

// More than a part's fields, a change's comma and the footer can add to a document.
constexpr size_t kFramingAllowance = 64;

}  // namespace

Format1Documents::Format1Documents(const Options& options, Sink& sink, Buffer& scratch)
    : options_(options),
      sink_(sink),
      scratch_(scratch),
      framing_(options.split_size > 0 ? Framing::kParts : Framing::kWhole) {
  if (options.write_in_chunks) framing_ = Framing::kChunks;
}

void Format1Documents::begin(const Transaction& transaction) {
  part_ = 0;
  open_document(&transaction);
  if (framing_ == Framing::kChunks) sink_.close();
}

void Format1Documents::commit() {
  if (framing_ == Framing::kChunks) {
    message_ = &sink_.open();
  } else {
    printer(*message_).line_break();
  }
  put_footer(*message_);
  sink_.close_and_flush();
}

Format1Printer Format1Documents::open_change() {
  if (framing_ == Framing::kParts) {
    scratch_.clear();
    return printer(scratch_);
  }
  if (framing_ == Framing::kChunks) {
    message_ = &sink_.open();
  } else {
    printer(*message_).line_break();
  }
  put_change_start(*message_);
  return printer(*message_);
}

void Format1Documents::close_change(const Transaction& transaction) {
  if (framing_ == Framing::kParts) move_change_to_part(transaction);
  printer(*message_).close_object(kInChangeList);
  has_changes_ = true;
  if (framing_ == Framing::kChunks) sink_.close();
}

Format1Printer Format1Documents::open_lone_change() {
  open_document(nullptr);
  printer(*message_).line_break();
  put_change_start(*message_);
  return printer(*message_);
}

void Format1Documents::close_lone_change() {
  printer(*message_).close_object(kInChangeList);
  printer(*message_).line_break();
  put_footer(*message_);
  sink_.close_and_flush();
}

void Format1Documents::open_document(const Transaction* transaction) {
  message_ = &sink_.open();
  header_start_ = message_->size();
  put_header(*message_, transaction, false);
  header_size_ = message_->size() - header_start_;
  has_changes_ = false;
}

void Format1Documents::put_header(Buffer& out, const Transaction* transaction, bool partial) const {
  const Format1Printer print = printer(out);
  const auto member = [&](std::string_view name) -> Buffer& {
    return out.back() == '{' ? print.first_member(kInDocument, name)
                             : print.member(kInDocument, name);
  };
  out.put('{');
  if (transaction != nullptr && transaction->is_snapshot) {
    // Each of its documents stands alone, so none is a part.
    if (options_.include_xids) member("xid").put("null");
    if (options_.include_lsn) member("nextlsn").put("null");
    if (options_.include_timestamp) member("timestamp").put("null");
    if (options_.include_origin) member("origin").put("null");
  } else if (transaction != nullptr) {
    if (options_.include_xids) put_integer(member("xid"), transaction->xid);
    if (options_.include_lsn && !partial) put_lsn_string(member("nextlsn"), transaction->end_lsn);
    if (options_.include_timestamp) member("timestamp").put(transaction->timestamp);
    if (options_.include_origin) put_integer(member("origin"), transaction->origin);
    if (part_ > 0) put_integer(member("part"), part_);
    if (partial) member("partial").put_bool(true);
  }
  member("change").put('[');
}

void Format1Documents::put_change_start(Buffer& out) const {
  printer(out).indent(kInChangeList);
  if (has_changes_) out.put(',');
  out.put('{');
}

void Format1Documents::put_footer(Buffer& out) const {
  printer(out).indent(kInDocument);
  out.put(']');
  printer(out).close_object(kOutside);
}

// A part is sent only once another change is waiting. So the last part is never empty, and no
// other is written at the commit, where it would carry the transaction's end position.
void Format1Documents::move_change_to_part(const Transaction& transaction) {
  const size_t limit = std::min(options_.split_size, kMaxRecordSize - Buffer::kPiece);
  if (has_changes_ &&
      message_->size() - header_start_ + scratch_.size() + kFramingAllowance > limit) {
    send_partial_document(transaction);
    ++part_;
    open_document(&transaction);
  }
  printer(*message_).line_break();
  put_change_start(*message_);
  message_->put(scratch_.view());
}

// The document was begun as if it were the last one, so it needs another header.
void Format1Documents::send_partial_document(const Transaction& transaction) {
  part_ = std::max<uint64_t>(part_, 1);
  const size_t waiting = scratch_.size();
  put_header(scratch_, &transaction, true);
  message_->replace(header_start_, header_size_, scratch_.view().substr(waiting));
  scratch_.truncate(waiting);
  printer(*message_).line_break();
  put_footer(*message_);
  sink_.close();
}

}  // namespace wal2json
