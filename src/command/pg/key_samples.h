#pragma once

// Where to cut a range of a table so that each part has about as many rows, however its keys lie.

#include "command/pg/copy_jobs.h"

namespace wal2json::command {

// Takes a JSON array with the text of each column. Throws if that is no such key.
Key key_in_array(std::string_view array, const KeyColumns& columns);

// The keys that part the task's range into so many ways, or fewer. There are none if the role may
// read the table only through an ancestor. They are stored with the destination, and may be any
// row's, so a table with a row filter must not be split.
std::vector<Key> find_split_keys(CopyJobs::Job& job, const CopyTask& task);

}  // namespace wal2json::command
