#pragma once

// The SQL that applies a batch. Values go as parameters or as COPY's data, and never into its text.

#include "command/destinations/postgres/row_batch.h"

namespace wal2json::command::postgres {

struct Command {
  Statement statement;
  uint64_t rows = 0;                     // that it must find or write
  std::optional<std::string> copy_data;  // if it is a COPY
};

// A few statements for all the steps of a fold, in the order in which they must run. They can fail
// where the steps in the source's order would not, as when two rows swap a unique value.
std::vector<Command> commands_for_all(const RowBatch& batch, std::span<const RowBatch::Step> steps);

Command command_for_one(const RowBatch& batch, const RowBatch::Step& step);

}  // namespace wal2json::command::postgres
