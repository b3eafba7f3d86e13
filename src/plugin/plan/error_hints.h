#pragma once

// For error context callbacks: an error that a table or a row causes comes again on each attempt,
// so its hint names the option that gets past it. None of this reads the catalog.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

struct Failure {
  bool has_hint;
};

// The report that is being made, unless it is no error or says nothing about the work in hand.
std::optional<Failure> current_failure();

// As it is written in a list of tables.
const char* list_entry(const TableName& name);

// `gentler` is empty, or options that leave out less, each followed by " or ".
const char* skip_hint(const TableName& sent_name, const char* narrower = "");

}  // namespace wal2json
