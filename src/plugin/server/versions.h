#pragma once

// Evens out what differs between PostgreSQL 13 and 18. Outside this file, only the workarounds look
// at the server's version.

#include "plugin/server/server.h"

// A later major may compile and still be misread: 19's publications can except tables, which this
// code would send.
#if PG_VERSION_NUM < 130000 || PG_VERSION_NUM >= 190000
#error "wal2json supports PostgreSQL 13 to 18"
#endif

extern "C" {
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "nodes/nodeFuncs.h"
#include "replication/slot.h"
#include "replication/snapbuild.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lock.h"
#include "utils/guc_tables.h"
#include "utils/rangetypes.h"
#if PG_VERSION_NUM >= 140000
#include "utils/multirangetypes.h"
#endif
#if PG_VERSION_NUM >= 150000
#include "access/xlogrecovery.h"
#include "catalog/pg_publication_namespace.h"
#endif
#if PG_VERSION_NUM >= 160000
#include "utils/guc_hooks.h"
#include "utils/relfilenumbermap.h"
#else
#include "utils/relfilenodemap.h"
#endif

// With this macro the header needs those of ICU, for members that we do not use.
#pragma push_macro("USE_ICU")
#undef USE_ICU
#include "utils/pg_locale.h"
#pragma pop_macro("USE_ICU")
}

// Streaming and two-phase decoding came together. Their callbacks have no types before that.
#define WAL2JSON_HAS_STREAMING (PG_VERSION_NUM >= 140000)

#if PG_VERSION_NUM >= 180000
#define WAL2JSON_MODULE_MAGIC PG_MODULE_MAGIC_EXT(.name = "wal2json", .version = WAL2JSON_VERSION)
#else
#define WAL2JSON_MODULE_MAGIC PG_MODULE_MAGIC
#endif

namespace wal2json {

// From 16 the server reports progress through a long transaction by itself.
inline constexpr bool kServerReportsProgress = PG_VERSION_NUM >= 160000;

// Formats 1 and 2 list a deferrable primary key only where the original does.
inline constexpr bool kDeferrableKeyIsListed = PG_VERSION_NUM >= 180000;

inline void report_progress(LogicalDecodingContext* context, [[maybe_unused]] bool skipped) {
#if PG_VERSION_NUM >= 150000
  OutputPluginUpdateProgress(context, skipped);
#else
  OutputPluginUpdateProgress(context);
#endif
}

inline TimestampTz commit_time_of(const ReorderBufferTXN* txn) {
#if PG_VERSION_NUM >= 150000
  return txn->xact_time.commit_time;
#else
  return txn->commit_time;
#endif
}

#if PG_VERSION_NUM >= 170000
inline HeapTuple heap_tuple_of(HeapTuple tuple) {
  return tuple;
}
#else
inline HeapTuple heap_tuple_of(ReorderBufferTupleBuf* buffer) {
  return buffer != nullptr ? &buffer->tuple : nullptr;
}
#endif

// A virtual column is computed when it is read, so the WAL does not have it.
inline bool is_virtual([[maybe_unused]] const FormData_pg_attribute* attribute) {
#if PG_VERSION_NUM >= 180000
  return attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
#else
  return false;
#endif
}

// From 18 a NOT NULL constraint can be NOT VALID, and then older rows may hold nulls.
inline bool is_never_null([[maybe_unused]] Relation relation,
                          const FormData_pg_attribute* attribute) {
#if PG_VERSION_NUM >= 180000
  const auto* compact = TupleDescCompactAttr(RelationGetDescr(relation), attribute->attnum - 1);
  if (compact->attnullability == ATTNULLABLE_INVALID) return false;
#endif
  return attribute->attnotnull;
}

inline Node* expand_virtual_columns(Node* expression, [[maybe_unused]] Relation relation) {
#if PG_VERSION_NUM >= 180000
  return expand_generated_columns_in_expr(expression, relation, 1);
#else
  return expression;
#endif
}

// Whether `holds` is true of any child of an expression.
inline bool any_child(Node* expression, bool (*holds)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker(expression, holds, context);
#else
  // Its parameter is a C function with no prototype.
  const auto untyped = reinterpret_cast<void (*)()>(holds);
  return expression_tree_walker(expression, reinterpret_cast<bool (*)()>(untyped), context);
#endif
}

// A copy of an expression, with what `map` makes of each child in its place.
inline Node* map_children(Node* expression, Node* (*map)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_mutator(expression, map, context);
#else
  const auto untyped = reinterpret_cast<void (*)()>(map);
  return expression_tree_mutator(expression, reinterpret_cast<Node* (*)()>(untyped), context);
#endif
}

// One of the server's own settings, with where its value came from.
inline config_generic& find_setting(const char* name) {
#if PG_VERSION_NUM >= 160000
  return *find_option(name, false, false, ERROR);
#else
  const std::span all(get_guc_variables(), static_cast<size_t>(GetNumConfigOptions()));
  return **std::ranges::find(all, std::string_view(name), &config_generic::name);
#endif
}

// The length of the longest start of `bytes` that is text in the database's encoding.
inline size_t valid_text_length(std::string_view bytes) {
  const int size = static_cast<int>(bytes.size());
#if PG_VERSION_NUM >= 140000
  return static_cast<size_t>(pg_encoding_verifymbstr(GetDatabaseEncoding(), bytes.data(), size));
#else
  int valid = 0;
  while (valid < size && bytes[valid] != '\0') {
    const int length = pg_encoding_verifymb(GetDatabaseEncoding(), &bytes[valid], size - valid);
    if (length < 0) break;
    valid += length;
  }
  return static_cast<size_t>(valid);
#endif
}

inline void reserve_setting_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
  MarkGUCPrefixReserved(prefix);
#else
  EmitWarningsOnPlaceholders(prefix);
#endif
}

// Having the callbacks turns these features on, whatever the client asked for.
inline void limit_features([[maybe_unused]] LogicalDecodingContext* context,
                           [[maybe_unused]] bool streaming, [[maybe_unused]] bool two_phase) {
#if WAL2JSON_HAS_STREAMING
  context->streaming = context->streaming && streaming;
  context->twophase = context->twophase && two_phase;
#endif
}

// The catalog as of the WAL that has been read. The server owns it.
inline Snapshot newest_snapshot(const LogicalDecodingContext* context) {
#if PG_VERSION_NUM >= 160000
  return SnapBuildGetOrBuildSnapshot(context->snapshot_builder);
#else
  return SnapBuildGetOrBuildSnapshot(context->snapshot_builder, InvalidTransactionId);
#endif
}

// How the WAL names a table of the slot's database.
struct TableFile {
  Oid tablespace;
  Oid number;
  bool operator==(const TableFile&) const = default;
};

inline TableFile file_of_first_block(XLogReaderState* record) {
#if PG_VERSION_NUM >= 160000
  const RelFileLocator& file = XLogRecGetBlock(record, 0)->rlocator;
  return {file.spcOid, file.relNumber};
#elif PG_VERSION_NUM >= 150000
  const RelFileNode& file = XLogRecGetBlock(record, 0)->rnode;
  return {file.spcNode, file.relNode};
#else
  return {record->blocks[0].rnode.spcNode, record->blocks[0].rnode.relNode};
#endif
}

// InvalidOid if there is none.
inline Oid relation_stored_in(TableFile file) {
#if PG_VERSION_NUM >= 160000
  return RelidByRelfilenumber(file.tablespace, file.number);
#else
  return RelidByRelfilenode(file.tablespace, file.number);
#endif
}

// Before 15 the server's strVal names a type Value, which ours would hide.
inline const char* string_in(Node* node) {
#if PG_VERSION_NUM >= 150000
  return strVal(node);
#else
  return reinterpret_cast<const ::Value*>(node)->val.str;
#endif
}

// The caller has seen RecoveryInProgress() return false.
inline TimeLineID timeline_of_primary() {
#if PG_VERSION_NUM >= 150000
  return GetWALInsertionTimeLine();
#else
  return ThisTimeLineID;
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Whether a collation orders text by its bytes.
inline bool sorts_as_c(Oid collation) {
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

// Before 16 a standby has no slots, so nothing could compare this with a stream's position.
inline XLogRecPtr end_of_record_in_replay() {
#if PG_VERSION_NUM >= 160000
  return GetCurrentReplayRecPtr(nullptr);
#else
  return GetXLogReplayRecPtr(nullptr);
#endif
}

// The virtual transaction that holds a lock, as one number.
inline uint64 holder_of(const LockInstanceData& lock) {
#if PG_VERSION_NUM >= 170000
  return static_cast<uint64>(lock.vxid.procNumber) << 32 | lock.vxid.localTransactionId;
#else
  return static_cast<uint64>(lock.backend) << 32 | lock.lxid;
#endif
}

// InvalidOid for any type but a multirange.
inline Oid range_of_multirange([[maybe_unused]] Oid type) {
#if PG_VERSION_NUM >= 140000
  return get_multirange_range(type);
#else
  return InvalidOid;
#endif
}

inline std::span<RangeType*> ranges_in([[maybe_unused]] Datum multirange,
                                       [[maybe_unused]] TypeCacheEntry* range_type) {
  RangeType** ranges = nullptr;
  int32 count = 0;
#if PG_VERSION_NUM >= 140000
  multirange_deserialize(range_type, DatumGetMultirangeTypeP(multirange), &count, &ranges);
#endif
  return {ranges, static_cast<size_t>(count)};
}

inline bool is_two_phase_slot([[maybe_unused]] const LogicalDecodingContext* context) {
#if WAL2JSON_HAS_STREAMING
  return context->slot->data.two_phase;
#else
  return false;
#endif
}

// A system catalog whose rows have OIDs, with its cache and its index by those.
struct ObjectCatalog {
  int cache;
  Oid catalog;
  Oid index;
};

#if PG_VERSION_NUM >= 150000

inline constexpr ObjectCatalog kPublishedSchemas{
    PUBLICATIONNAMESPACE, PublicationNamespaceRelationId, PublicationNamespaceObjectIndexId};

inline Oid published_schema_in(HeapTuple row) {
  return reinterpret_cast<Form_pg_publication_namespace>(GETSTRUCT(row))->pnnspid;
}

inline constexpr std::array kPublicationCaches{PUBLICATIONOID, PUBLICATIONREL,
                                               PUBLICATIONNAMESPACE};

inline bool publishes_schema(Oid publication, Oid schema) {
  return SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP, ObjectIdGetDatum(schema),
                               ObjectIdGetDatum(publication));
}

// These two read a row of pg_publication_rel, and return a copy or null.
inline Node* row_filter_in(HeapTuple membership) {
  bool absent = false;
  const Datum tree =
      SysCacheGetAttr(PUBLICATIONRELMAP, membership, Anum_pg_publication_rel_prqual, &absent);
  return absent ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(tree)));
}

inline Bitmapset* column_list_in(HeapTuple membership) {
  bool absent = false;
  const Datum list =
      SysCacheGetAttr(PUBLICATIONRELMAP, membership, Anum_pg_publication_rel_prattrs, &absent);
  return absent ? nullptr : pub_collist_to_bitmapset(nullptr, list, CurrentMemoryContext);
}

#else

inline constexpr std::array kPublicationCaches{PUBLICATIONOID, PUBLICATIONREL};

inline constexpr ObjectCatalog kPublishedSchemas{.cache = -1};

inline Oid published_schema_in(HeapTuple) {
  return InvalidOid;
}

inline bool publishes_schema(Oid, Oid) {
  return false;
}

inline Node* row_filter_in(HeapTuple) {
  return nullptr;
}

inline Bitmapset* column_list_in(HeapTuple) {
  return nullptr;
}

#endif

inline bool publishes_stored_columns([[maybe_unused]] const Publication* publication) {
#if PG_VERSION_NUM >= 180000
  return publication->pubgencols_type == PUBLISH_GENCOLS_STORED;
#else
  return false;
#endif
}

}  // namespace wal2json
