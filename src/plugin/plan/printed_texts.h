#pragma once

// Keeps texts that the server is slow to print and that many tables share: the names of types, and
// defaults.
//
// A plan that takes a text from here depends on all that the text was made from. So whatever could
// change a text outdates a plan, and the owner of the plans then calls forget().

#include "plugin/server/server.h"

#include "plugin/server/dependencies.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

class PrintedTexts {
 public:
  explicit PrintedTexts(MemoryContext parent);

  // Returns the cached text, or else that of `print`. `subject` is the cache's key, and holds all
  // that `print` depends on apart from the catalog. The text lasts until the next start_plan().
  template <typename Print>
  std::string_view of(std::string_view subject, Dependencies& dependencies, Print print) {
    if (const Entry* known = find(subject, dependencies)) return known->text;
    std::string_view text;
    const auto sources = dependencies.note_sources([&] { text = print(); });
    keep(subject, text, sources);
    return text;
  }

  void start_plan();
  void forget();

 private:
  struct Entry {
    uint64 key;  // a hash of the subject
    std::string_view subject;
    std::string_view text;
    std::span<const Source> sources;
    uint64 last_plan;  // that depends on them
  };

  const Entry* find(std::string_view subject, Dependencies& dependencies);
  void keep(std::string_view subject, std::string_view text, std::span<const Source> sources);

  ContextArena arena_;
  std::optional<HashTable<Entry>> entries_;
  uint64 plan_number_ = 0;
};

}  // namespace wal2json
