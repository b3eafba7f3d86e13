#pragma once

// Reads composite values with no lock. The server's record_out locks the type, or the table whose
// row type it is, and so can deadlock with a commit that waits for the consumer.

#include "plugin/server/server.h"

#include "plugin/server/catalog.h"
#include "plugin/server/dependencies.h"
#include "plugin/server/memory.h"
#include "wal2json/format/table.h"

namespace wal2json {

// Calls `visit` with the place and the value of each field that is not dropped; a NULL has none.
template <typename Visit>
void for_each_field(Value composite, TupleDesc descriptor, Visit visit) {
  check_stack_depth();
  HeapTupleData tuple{};
  // Not DatumGetHeapTupleHeader, which some minor releases made a function that earlier ones lack.
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(PG_DETOAST_DATUM(composite));
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  const auto count = static_cast<size_t>(descriptor->natts);
  auto* values = static_cast<Datum*>(palloc(count * (sizeof(Datum) + sizeof(bool))));
  auto* nulls = reinterpret_cast<bool*>(values + count);
  heap_deform_tuple(&tuple, descriptor, values, nulls);
  for (size_t index = 0; index < count; ++index) {
    if (TupleDescAttr(descriptor, static_cast<int>(index))->attisdropped) continue;
    visit(index, nulls[index] ? std::nullopt : std::optional<Value>(values[index]));
  }
  pfree(values);
}

// One plan's writers of composite types. Each is made once, or nested types would multiply.
template <typename Writer>
class CompositeWriters {
 public:
  CompositeWriters(ContextArena& arena, Dependencies& dependencies)
      : arena_(arena), dependencies_(dependencies) {}

  // `make` is given the type's descriptor, which lasts as long as the plan.
  template <typename Make>
  const Writer* find_or_make(Oid type, Make make) {  // NOLINT(misc-no-recursion): as `make` is
    for (const Known* known = known_; known != nullptr; known = known->next) {
      if (known->type == type) return known->writer;
    }
    const Writer* writer = make(copy_descriptor(get_typ_typrelid(type)));
    known_ = &arena_.make<Known>(Known{type, writer, known_});
    return writer;
  }

 private:
  struct Known {
    Oid type;
    const Writer* writer;
    const Known* next;
  };

  TupleDesc copy_descriptor(Oid relation) {
    dependencies_.on_relation(relation);
    Relation opened = open_without_lock(relation);
    TupleDesc descriptor = in_context(
        arena_.context(), [&] { return CreateTupleDescCopyConstr(RelationGetDescr(opened)); });
    RelationClose(opened);
    return descriptor;
  }

  ContextArena& arena_;
  Dependencies& dependencies_;
  const Known* known_ = nullptr;
};

}  // namespace wal2json
