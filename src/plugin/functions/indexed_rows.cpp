#include "plugin/functions/indexed_rows.h"

extern "C" {
#include "access/heapam.h"
}

namespace wal2json {
namespace {

// After so many rows of one page, the index most likely leads to the rest of them too.
constexpr int kRowsThatMakeARun = 3;

BufferAccessStrategy strategy_for(Relation table) {
  const bool is_large = RelationGetNumberOfBlocks(table) > static_cast<BlockNumber>(NBuffers / 4);
  return is_large ? GetAccessStrategy(BAS_BULKREAD) : nullptr;
}

}  // namespace

IndexedRows::IndexedRows(Relation table, IndexScanDesc scan, Snapshot snapshot)
    : table_(table), scan_(scan), snapshot_(snapshot), strategy_(strategy_for(table)) {
  row_.t_tableOid = RelationGetRelid(table);
}

void IndexedRows::close() {
  if (buffer_ != InvalidBuffer) ReleaseBuffer(buffer_);
  index_endscan(scan_);
}

HeapTuple IndexedRows::next() {
  while (ItemPointer place = index_getnext_tid(scan_, ForwardScanDirection)) {
    CHECK_FOR_INTERRUPTS();
    if (ItemPointerGetBlockNumber(place) != block_) move_to(ItemPointerGetBlockNumber(place));
    if (++rows_on_page_ == kRowsThatMakeARun) look_at_whole_page();
    OffsetNumber offset = ItemPointerGetOffsetNumber(place);
    if (knows_page_) {
      offset = offset < visible_.size() ? visible_[offset] : InvalidOffsetNumber;
    } else {
      LockBuffer(buffer_, BUFFER_LOCK_SHARE);
      offset = find_visible(offset);
      LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
    }
    if (offset == InvalidOffsetNumber) continue;
    Page page = BufferGetPage(buffer_);
    ItemId item = PageGetItemId(page, offset);
    row_.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
    row_.t_len = ItemIdGetLength(item);
    ItemPointerSet(&row_.t_self, block_, offset);
    return &row_;
  }
  return nullptr;
}

void IndexedRows::move_to(BlockNumber block) {
  if (buffer_ != InvalidBuffer) ReleaseBuffer(std::exchange(buffer_, InvalidBuffer));
  buffer_ = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
  block_ = block;
  rows_on_page_ = 0;
  knows_page_ = false;
}

// A row that is added afterwards is not in the snapshot. A standby cannot trust the page's flag.
void IndexedRows::look_at_whole_page() {
  LockBuffer(buffer_, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer_);
  const bool is_all_visible =
      PageIsAllVisible(page) && !snapshot_->takenDuringRecovery && !IsolationIsSerializable();
  const auto last = std::min<OffsetNumber>(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
  visible_.fill(InvalidOffsetNumber);
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    const bool is_plain = is_all_visible && ItemIdIsNormal(PageGetItemId(page, offset));
    visible_[offset] = is_plain ? offset : find_visible(offset);
  }
  LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
  knows_page_ = true;
}

// An index leads to the first of a row's versions on a page, which must be locked.
OffsetNumber IndexedRows::find_visible(OffsetNumber first) {
  ItemPointerData place;
  ItemPointerSet(&place, block_, first);
  HeapTupleData version;
  const bool is_found =
      heap_hot_search_buffer(&place, table_, buffer_, snapshot_, &version, nullptr, true);
  return is_found ? ItemPointerGetOffsetNumber(&place) : InvalidOffsetNumber;
}

}  // namespace wal2json
