#include "plugin/decoding/early_filter.h"

#include "plugin/server/catalog.h"
#include "plugin/server/workarounds/reading_ahead.h"

namespace wal2json {
namespace {

// Where the catalog changes every few rows, looking tables up would cost more than it spares. So
// each row earns one credit, and a look-up takes enough of them to stay a small part of the work.
constexpr int kLookUpPrice = 32;
constexpr int kFirstCredit = 100 * kLookUpPrice;
constexpr int kMostCredit = 1000 * kLookUpPrice;

// In WAL that an earlier run acknowledged, a look-up also empties the server's caches.
constexpr int kAcknowledgedLookUpPrice = 2 * kFirstCredit;

}  // namespace

EarlyFilter::EarlyFilter(const LogicalDecodingContext* context, const RowPipeline& pipeline,
                         CatalogTimeline& timeline, MemoryContext memory)
    : context_(context),
      pipeline_(pipeline),
      timeline_(timeline),
      answers_memory_(
          AllocSetContextCreate(memory, "wal2json early filter", ALLOCSET_DEFAULT_SIZES)),
      credit_(kFirstCredit) {}

bool EarlyFilter::is_needed(const Options& options) {
  const Filters& filters = options.filters;
  return options.early_filter &&
         (filters.added_tables || !filters.filtered_tables.empty() || filters.publications);
}

bool EarlyFilter::drops_record() {
  const auto row = read_lone_row(context_->reader);
  if (!row) return false;
  credit_ = std::min(credit_ + 1, kMostCredit);
  const auto catalog = catalog_of_record(context_);
  if (!catalog || may_have_changed_catalog(context_)) return false;

  const Answer* answer = answer_for(row->file, *catalog);
  return answer != nullptr && !answer->wanted.contains(row->action) &&
         !(row->ends_bulk_insert && answer->has_toast_table);
}

const EarlyFilter::Answer* EarlyFilter::answer_for(TableFile file, SnapshotId catalog) {
  if (catalog != catalog_) {
    catalog_ = catalog;
    latest_ = nullptr;
    answers_.reset();
    MemoryContextReset(answers_memory_);
  }
  if (latest_ != nullptr && latest_->key == file) return latest_;
  latest_ = answers_ ? answers_->find(file) : nullptr;
  if (latest_ == nullptr && can_afford_look_up()) {
    const Answer answer = look_up(file);
    if (!answers_) answers_.emplace(answers_memory_);
    latest_ = &(answers_->find_or_add(file) = answer);
  }
  return latest_;
}

bool EarlyFilter::can_afford_look_up() {
  const bool acknowledged =
      SnapBuildXactNeedsSkip(context_->snapshot_builder, context_->reader->ReadRecPtr);
  const int price = acknowledged ? kAcknowledgedLookUpPrice : kLookUpPrice;
  if (credit_ < price) return false;
  credit_ -= price;
  return true;
}

// Anything but an ordinary table keeps its rows, and so TOAST chunks are never dropped.
EarlyFilter::Answer EarlyFilter::look_up(TableFile file) {
  Answer answer{.key = file};
  read_catalog_of_record(context_, timeline_, [&] {
    const Oid table = relation_stored_in(file);
    if (!OidIsValid(table) || !is_decoded_table(table)) return;
    Relation relation = open_without_lock(table);
    answer.wanted = pipeline_.selection_of(relation).actions;
    answer.has_toast_table = OidIsValid(relation->rd_rel->reltoastrelid);
    RelationClose(relation);
  });
  return answer;
}

}  // namespace wal2json
