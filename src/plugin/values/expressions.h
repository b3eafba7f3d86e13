#pragma once

// Prints stored expressions, such as defaults and partition bounds. The money in them shows the
// same amounts as that in rows, which the server's own printing does not give in every currency.

#include "plugin/server/server.h"

#include "plugin/values/text_forms.h"

namespace wal2json {

// For an expression that the caller prints. It may alter `tree`.
Node* with_true_amounts(Node* tree, WriterEnvironment& environment);

// `tree` is a pg_node_tree that refers to no column, so its table is not needed, nor locked.
const char* print_expression(const char* tree, WriterEnvironment& environment);

}  // namespace wal2json
