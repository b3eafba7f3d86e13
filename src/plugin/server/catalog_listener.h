#pragma once

// Receives the server's cache invalidations, each of which says that a part of the catalog may have
// changed.
//
// One can arrive at any moment, even in the middle of a catalog look-up or of an error's
// clean-up. So a listener only notes it: in constant time, and without allocating or failing.

#include "plugin/server/server.h"

namespace wal2json {

// The system caches, besides types and relations, that hold names which an expression can embed.
inline constexpr std::array kExpressionNameCaches{PROCOID, OPEROID,     COLLOID,
                                                  ENUMOID, TSCONFIGOID, TSDICTOID};

// The system caches of the catalogs that all databases share. They decide which schemas a role may
// use, and so what its search path finds.
inline constexpr std::array kSharedCaches{AUTHOID, AUTHMEMROLEMEM, DATABASEOID};

class CatalogListener {
 public:
  // InvalidOid stands for every relation, and a hash of 0 for every row of the cache.
  virtual void on_relation(Oid relation) = 0;
  virtual void on_cache_row(int cache, uint32 hash) = 0;

 protected:
  ~CatalogListener() = default;

  // Listens for as long as `context` lasts.
  void listen(MemoryContext context);

 private:
  static void register_callbacks();
  static void tell_of_relation(Datum, Oid relation);
  static void tell_of_cache_row(Datum, int cache, uint32 hash);
  static void stop_listening(void* self);

  CatalogListener* next_ = nullptr;
};

}  // namespace wal2json
