#include "plugin/server/catalog_listener.h"

#include "plugin/server/memory.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

// The server's callbacks cannot be removed, so they are registered once and find the listeners
// here. Those of a run that failed linger until the server frees its memory.
CatalogListener* listeners = nullptr;
bool callbacks_registered = false;

}  // namespace

void CatalogListener::listen(MemoryContext context) {
  if (!std::exchange(callbacks_registered, true)) register_callbacks();
  at_reset_of(context, stop_listening, this);
  next_ = std::exchange(listeners, this);
}

void CatalogListener::register_callbacks() {
  const auto listen_to = [](const auto& caches) {
    for (const int cache : caches) CacheRegisterSyscacheCallback(cache, tell_of_cache_row, 0);
  };
  CacheRegisterRelcacheCallback(tell_of_relation, 0);
  listen_to(std::array{TYPEOID, TYPENAMENSP, RELNAMENSP, NAMESPACEOID});
  listen_to(kExpressionNameCaches);
  listen_to(kSharedCaches);
  listen_to(kPublicationCaches);
}

void CatalogListener::tell_of_relation(Datum, Oid relation) {
  for (CatalogListener* each = listeners; each != nullptr; each = each->next_) {
    each->on_relation(relation);
  }
}

void CatalogListener::tell_of_cache_row(Datum, int cache, uint32 hash) {
  for (CatalogListener* each = listeners; each != nullptr; each = each->next_) {
    each->on_cache_row(cache, hash);
  }
}

void CatalogListener::stop_listening(void* self) {
  CatalogListener** link = &listeners;
  while (*link != self) link = &(*link)->next_;
  *link = (*link)->next_;
}

}  // namespace wal2json
