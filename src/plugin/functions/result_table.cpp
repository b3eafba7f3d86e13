#include "plugin/functions/result_table.h"

#include "plugin/server/memory.h"

namespace wal2json {

ResultTable::ResultTable(FunctionCallInfo fcinfo)
    : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
  if (result_ == nullptr || (result_->allowedModes & SFRM_Materialize) == 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("set-valued function called in context that cannot accept a set"));
  }
  result_->returnMode = SFRM_Materialize;
  result_->setResult = in_context(result_->econtext->ecxt_per_query_memory, [&] {
    get_call_result_type(fcinfo, nullptr, &result_->setDesc);
    const bool random_access = (result_->allowedModes & SFRM_Materialize_Random) != 0;
    return tuplestore_begin_heap(random_access, false, work_mem);
  });
}

void ResultTable::add(std::initializer_list<Field> row) {
  if (std::cmp_not_equal(row.size(), result_->setDesc->natts)) {
    elog(ERROR, "the function's declaration does not match the library");
  }
  const auto values = temporary_array<Datum>(row.size());
  const auto nulls = temporary_array<bool>(row.size());
  std::ranges::transform(row, values.begin(), [](Field field) { return field.value_or(0); });
  std::ranges::transform(row, nulls.begin(), [](Field field) { return !field; });
  tuplestore_putvalues(result_->setResult, result_->setDesc, values.data(), nulls.data());
}

}  // namespace wal2json
