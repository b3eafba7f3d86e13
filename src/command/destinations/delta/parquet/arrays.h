#pragma once

// Between a batch's texts and Arrow's arrays.

#include <arrow/type_fwd.h>

#include "command/destinations/delta/values/layout.h"
#include "command/destinations/delta/values/row_batch.h"

namespace wal2json::command::delta {

std::shared_ptr<arrow::Field> arrow_field(const Naming& naming, const Type& type);

// Lists the rows whose values the array does not have exactly.
std::shared_ptr<arrow::Array> to_array(const RowBatch& rows, size_t column,
                                       const arrow::Field& field, const Type& type,
                                       std::vector<size_t>& inexact);

// Sets the column wherever the array is not NULL. Another engine may have chosen its type.
void from_array(const arrow::Array& array, const Type& type, RowBatch& rows, size_t column);

}  // namespace wal2json::command::delta
