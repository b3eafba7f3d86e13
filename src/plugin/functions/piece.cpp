#include "plugin/functions/piece.h"

#include "plugin/server/digest.h"
#include "plugin/server/memory.h"
#include "plugin/server/versions.h"
#include "plugin/server/workarounds/fixed_settings.h"
#include "wal2json/format/formats.h"
#include "wal2json/json/escape.h"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_am.h"
}

namespace wal2json {
namespace {

[[noreturn]] void refuse_request(const char* problem) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", problem));
}

// Gives false if that is no option of a piece's.
bool read_piece_option(PieceRequest& request, std::string_view name, const char* value) {
  if (name == "piece-size") {
    const int64 size =
        DatumGetInt64(DirectFunctionCall1(pg_size_bytes, CStringGetTextDatum(value)));
    request.size = static_cast<size_t>(std::max<int64>(size, 0));
  } else if (name == "piece-key") {
    request.key = value;
  } else if (name == "piece-after" || name == "piece-from") {
    request.start = lappend(request.start, pstrdup(value));
    request.includes_start = name == "piece-from";
  } else if (name == "piece-through") {
    request.end = lappend(request.end, pstrdup(value));
  } else if (name == "piece-column") {
    request.columns = lappend(request.columns, pstrdup(value));
  } else if (name == "piece-value") {
    request.values = lappend(request.values, pstrdup(value));
  } else if (name == "piece-waits") {
    request.waits_for_writers = DatumGetBool(DirectFunctionCall1(boolin, CStringGetDatum(value)));
  } else {
    return false;
  }
  return true;
}

// How a consumer compares the texts of two values of that type. Null if it cannot.
const char* order_of(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case OIDOID: return "integer";
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: return "time";
    case UUIDOID:
    case TEXTOID:
    case VARCHAROID: return "bytes";
    default: return nullptr;
  }
}

const void* value_given_for(const char* column, const PieceRequest& request) {
  for (int index = 0; index < list_length(request.columns); ++index) {
    const auto* name = static_cast<const char*>(list_nth(request.columns, index));
    if (strcmp(name, column) == 0) return list_nth(request.values, index);
  }
  refuse_request("a piece of one row needs a value for each column of the key");
}

Oid index_of_identity(Relation table, const Plan& plan) {
  list_free(RelationGetIndexList(table));
  switch (plan.identity.kind) {
    case Identity::kKey: return table->rd_replidindex;
    case Identity::kWholeRow: return table->rd_pkindex;
    default: return InvalidOid;
  }
}

}  // namespace

const PieceRequest* PieceRequest::take_from(List** options) {
  auto& request = ContextArena(CurrentMemoryContext).make<PieceRequest>();
  List* others = NIL;
  for (int index = 0; index < list_length(*options); ++index) {
    auto* option = static_cast<DefElem*>(list_nth(*options, index));
    if (!read_piece_option(request, option->defname, string_in(option->arg))) {
      others = lappend(others, option);
    }
  }
  if (list_length(others) == list_length(*options)) return nullptr;
  if (request.size == 0) refuse_request("a piece needs a \"piece-size\" above 0");
  if (request.key == nullptr && (request.start != NIL || request.end != NIL)) {
    refuse_request("the ends of a piece need a \"piece-key\"");
  }
  if (request.columns != NIL && request.key != nullptr) {
    refuse_request("a piece of one row takes no \"piece-key\"");
  }
  if (list_length(request.columns) != list_length(request.values)) {
    refuse_request("each \"piece-column\" needs one \"piece-value\"");
  }
  *options = others;
  return &request;
}

bool fits_in_piece(Relation table, const PieceRequest& request) {
  constexpr int64 kMostUsualGrowth = 4;  // from stored bytes to JSON
  const Datum oid = ObjectIdGetDatum(RelationGetRelid(table));
  const int64 size = DatumGetInt64(DirectFunctionCall1(pg_table_size, oid));
  return size * kMostUsualGrowth <= static_cast<int64>(request.size);
}

// Under a deferrable key, two rows can have the same one in the middle of a transaction.
PieceKey* PieceKey::find(Relation table, const Plan& plan, const Options& options) {
  const Oid index = index_of_identity(table, plan);
  if (!OidIsValid(index) || table->rd_rel->relam != HEAP_TABLE_AM_OID) return nullptr;
  auto& key = ContextArena(CurrentMemoryContext).make<PieceKey>(index_open(index, AccessShareLock));
  bool fits = key.index_->rd_rel->relam == BTREE_AM_OID && key.index_->rd_index->indimmediate;
  for (int place = 0; fits && place < key.width(); ++place) {
    const auto treatment = plan.treatments[static_cast<size_t>(key.column_at(place) - 1)];
    fits = treatment == Treatment::kSend && key.is_ordered_plainly(place, options);
  }
  if (fits) return &key;
  key.close();
  return nullptr;
}

// An amount of money would be read in the session's currency, which may not be the one it was sent
// in.
PieceKey* PieceKey::find_for_one_row(Relation table, const Plan& plan) {
  const Oid index = index_of_identity(table, plan);
  if (!OidIsValid(index) || table->rd_rel->relam != HEAP_TABLE_AM_OID) {
    refuse_request("the table has no key by which to find a row");
  }
  auto& key = ContextArena(CurrentMemoryContext).make<PieceKey>(index_open(index, AccessShareLock));
  for (int place = 0; place < key.width(); ++place) {
    const auto treatment = plan.treatments[static_cast<size_t>(key.column_at(place) - 1)];
    if (treatment != Treatment::kSend || key.type_at(place) == CASHOID ||
        key.index_->rd_rel->relam != BTREE_AM_OID) {
      refuse_request("a row cannot be found by the key that it is sent with");
    }
  }
  return &key;
}

// Formats 1 and 2 write times in the session's style and zone.
bool PieceKey::is_ordered_plainly(int place, const Options& options) const {
  const char* order = order_of(type_at(place));
  if (order == nullptr || index_->rd_indoption[place] != 0) return false;
  if (order == std::string_view("time") && !traits_of(options).fixes_settings) return false;
  const Oid usual_family = lookup_type_cache(type_at(place), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
  if (index_->rd_opfamily[place] != usual_family) return false;
  const Oid collation = index_->rd_indcollation[place];
  return !OidIsValid(collation) || (GetDatabaseEncoding() == PG_UTF8 &&
                                    pg_get_client_encoding() == PG_UTF8 && sorts_as_c(collation));
}

const char* PieceKey::name_at(int place) const {
  return get_attname(index_->rd_index->indrelid, column_at(place), false);
}

Oid PieceKey::type_at(int place) const {
  return getBaseType(get_atttype(index_->rd_index->indrelid, column_at(place)));
}

const char* PieceKey::name() const {
  Digest digest;
  for (int place = 0; place < width(); ++place) {
    digest.add(
        std::string_view(psprintf("%d %u %s", column_at(place), type_at(place), name_at(place))));
  }
  return psprintf(UINT64_FORMAT, digest.value());
}

void PieceKey::put_description(Buffer& out) const {
  out.put(R"(,"key":)");
  put_string(out, name());
  out.put(R"(,"columns":[)");
  for (int place = 0; place < width(); ++place) {
    out.put(R"({"name":)");
    put_string(out, name_at(place));
    out.put(R"(,"order":)");
    put_string(out, order_of(type_at(place)));
    out.put("},");
  }
  out.close_list(']');
}

void PieceKey::put_values(Buffer& out, HeapTuple row, TupleDesc descriptor) const {
  const auto values = temporary_array<Datum>(static_cast<size_t>(descriptor->natts));
  heap_deform_tuple(row, descriptor, values.data(), temporary_array<bool>(values.size()).data());
  out.put('[');
  for (int place = 0; place < width(); ++place) {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type_at(place), &output, &is_varlena);
    const Datum value = values[static_cast<size_t>(column_at(place) - 1)];
    const char* text = nullptr;
    FixedSettings(true).apply_to([&] { text = OidOutputFunctionCall(output, value); });
    put_string(out, text);
    out.put(',');
  }
  out.close_list(']');
}

Datum PieceKey::value_from(int place, const void* text) const {
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type_at(place), &input, &parameter);
  return OidInputFunctionCall(input, pstrdup(static_cast<const char*>(text)), parameter, -1);
}

void PieceKey::set_comparison(ScanKey key, int place, StrategyNumber strategy,
                              const void* text) const {
  const Oid type = index_->rd_opcintype[place];
  const Oid comparison =
      get_opfamily_member(index_->rd_opfamily[place], type, type, static_cast<int16>(strategy));
  ScanKeyEntryInitialize(key, 0, static_cast<AttrNumber>(place + 1), strategy, type,
                         index_->rd_indcollation[place], get_opcode(comparison),
                         value_from(place, text));
}

// The index takes a comparison of several columns as a key that points to one for each.
void PieceKey::set_bound(ScanKey key, StrategyNumber strategy, const List* values) const {
  if (list_length(values) != width()) {
    refuse_request("an end of a piece needs a value for each column of the key");
  }
  if (width() == 1) return set_comparison(key, 0, strategy, linitial(values));
  const auto members = temporary_array<ScanKeyData>(static_cast<size_t>(width()));
  for (int place = 0; place < width(); ++place) {
    const Oid type = index_->rd_opcintype[place];
    ScanKeyEntryInitialize(&members[static_cast<size_t>(place)],
                           SK_ROW_MEMBER | (place == width() - 1 ? SK_ROW_END : 0),
                           static_cast<AttrNumber>(place + 1), strategy, type,
                           index_->rd_indcollation[place],
                           get_opfamily_proc(index_->rd_opfamily[place], type, type, BTORDER_PROC),
                           value_from(place, list_nth(values, place)));
  }
  *key = {.sk_flags = SK_ROW_HEADER,
          .sk_attno = 1,
          .sk_strategy = strategy,
          .sk_argument = PointerGetDatum(members.data())};
}

IndexScanDesc PieceKey::begin_scan(Relation table, Snapshot snapshot,
                                   const PieceRequest& request) const {
  std::array<ScanKeyData, INDEX_MAX_KEYS> keys{};
  size_t count = 0;
  for (int place = 0; request.columns != NIL && place < width(); ++place) {
    set_comparison(&keys[count++], place, BTEqualStrategyNumber,
                   value_given_for(name_at(place), request));
  }
  if (request.start != NIL) {
    set_bound(&keys[count++],
              request.includes_start ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber,
              request.start);
  }
  if (request.end != NIL) set_bound(&keys[count++], BTLessEqualStrategyNumber, request.end);
  IndexScanDesc scan = begin_index_scan(table, index_, snapshot, static_cast<int>(count));
  index_rescan(scan, keys.data(), static_cast<int>(count), nullptr, 0);
  return scan;
}

}  // namespace wal2json
