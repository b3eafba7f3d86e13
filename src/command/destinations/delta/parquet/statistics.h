#pragma once

// What a Parquet file's footer says of its columns' values.

#include <parquet/metadata.h>

#include "command/destinations/delta/parquet/data_files.h"

namespace wal2json::command::delta {

// The number of the column with that stored name, or -1 if there is none or it has parts.
int plain_column(const parquet::FileMetaData& file, const std::string& name);

std::optional<Range> range_in(const parquet::FileMetaData& file, int group, int column);

// As an add action has them.
std::string statistics_of(const parquet::FileMetaData& file, const Layout& layout);

}  // namespace wal2json::command::delta
