#include "plugin/plan/printed_texts.h"

namespace wal2json {
namespace {

constexpr std::hash<std::string_view> kHash;

}  // namespace

PrintedTexts::PrintedTexts(MemoryContext parent)
    : arena_(AllocSetContextCreate(parent, "wal2json printed texts", ALLOCSET_DEFAULT_SIZES)) {}

// Many defaults, such as those of serial columns, never come again.
void PrintedTexts::start_plan() {
  constexpr size_t kMostBytes = size_t{256} << 10;
  if (MemoryContextMemAllocated(arena_.context(), true) > kMostBytes) forget();
  ++plan_number_;
}

void PrintedTexts::forget() {
  entries_.reset();
  MemoryContextReset(arena_.context());
  arena_ = ContextArena(arena_.context());
}

const PrintedTexts::Entry* PrintedTexts::find(std::string_view subject,
                                              Dependencies& dependencies) {
  Entry* entry = entries_ ? entries_->find(kHash(subject)) : nullptr;
  if (entry == nullptr || entry->subject != subject) return nullptr;
  if (std::exchange(entry->last_plan, plan_number_) != plan_number_) {
    for (const Source& source : entry->sources) dependencies.on_source(source);
  }
  return entry;
}

void PrintedTexts::keep(std::string_view subject, std::string_view text,
                        std::span<const Source> sources) {
  const Entry entry{kHash(subject), arena_.copy(subject), arena_.copy(text),
                    arena_.copy_array(sources), plan_number_};
  if (!entries_) entries_.emplace(arena_.context());
  entries_->find_or_add(entry.key) = entry;
}

}  // namespace wal2json
