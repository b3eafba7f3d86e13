// Linked with the plugin, this stands between it and its allocators, and causes faults on request.

#include <csignal>
#include <new>
#include <utility>

#include "plugin/server/server.h"

namespace {

int64 allocations_until_failure = 0;
size_t size_that_cancels = SIZE_MAX;
size_t largest_size = 0;

bool must_fail(size_t size) {
  largest_size = std::max(largest_size, size);
  if (size >= size_that_cancels) {
    size_that_cancels = SIZE_MAX;
    std::raise(SIGINT);
  }
  return allocations_until_failure > 0 && --allocations_until_failure == 0;
}

void in_server(size_t size = 0) {
  if (must_fail(size)) ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}

void in_library(size_t size) {
  if (must_fail(size)) throw std::bad_alloc();
}

}  // namespace

// Every argument and result here travels in an integer register, so one signature serves them all.
// The build gives the linker a --wrap for each line that starts with this macro.
#define WRAP(name, fault)                                                 \
  void* __real_##name(size_t, size_t, size_t, size_t, size_t);            \
  void* __wrap_##name(size_t a, size_t b, size_t c, size_t d, size_t e) { \
    fault;                                                                \
    return __real_##name(a, b, c, d, e);                                  \
  }

extern "C" {

WRAP(_Znwm, in_library(a))  // operator new
WRAP(_Znam, in_library(a))  // operator new[]
WRAP(palloc, in_server(a))
WRAP(palloc0, in_server(a))
WRAP(repalloc, in_server(b))
WRAP(repalloc_huge, in_server(b))
WRAP(MemoryContextAlloc, in_server(b))
WRAP(MemoryContextAllocHuge, in_server(b))
WRAP(MemoryContextAllocZero, in_server(b))
WRAP(MemoryContextAllocExtended, in_server(b))
WRAP(AllocSetContextCreateInternal, in_server())
WRAP(makeStringInfo, in_server())
WRAP(enlargeStringInfo, in_server())
WRAP(appendBinaryStringInfo, in_server())
WRAP(appendStringInfoString, in_server())

// These allocate on the plugin's behalf.
WRAP(pstrdup, in_server())
WRAP(datumCopy, in_server())
WRAP(detoast_attr, in_server())
WRAP(pg_detoast_datum, in_server())
WRAP(cstring_to_text, in_server())
WRAP(text_to_cstring, in_server())
WRAP(lappend, in_server())
WRAP(bms_add_member, in_server())
WRAP(stringToNode, in_server())
WRAP(ExecInitQual, in_server())
WRAP(MakeSingleTupleTableSlot, in_server())
WRAP(CreateTupleDescCopy, in_server())
WRAP(CreateTupleDescCopyConstr, in_server())
WRAP(fmgr_info_cxt, in_server())
WRAP(OutputFunctionCall, in_server())
WRAP(format_type_with_typemod, in_server())
WRAP(get_rel_name, in_server())
WRAP(pg_server_to_client, in_server())
WRAP(OutputPluginWrite, in_server())

// Has the Nth allocation from now fail. Returns whether the last such request went unused.
PG_FUNCTION_INFO_V1(fail_allocation);
Datum fail_allocation(PG_FUNCTION_ARGS) {
  PG_RETURN_BOOL(std::exchange(allocations_until_failure, PG_GETARG_INT64(0)) > 0);
}

// Has a cancel request arrive during the next allocation of at least this size.
PG_FUNCTION_INFO_V1(cancel_at_size);
Datum cancel_at_size(PG_FUNCTION_ARGS) {
  size_that_cancels = PG_GETARG_INT64(0);
  largest_size = 0;
  PG_RETURN_VOID();
}

// Since cancel_at_size.
PG_FUNCTION_INFO_V1(largest_allocation);
Datum largest_allocation(PG_FUNCTION_ARGS) {
  static_cast<void>(fcinfo);
  PG_RETURN_INT64(largest_size);
}
}
