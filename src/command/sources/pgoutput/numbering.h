#pragma once

// pgoutput names a table's columns, but does not number them, and a name can pass from one column
// to another. This works out which columns a Relation can mean, from their order and from the table
// as it was before and after.

#include "command/sources/pgoutput/facts.h"
#include "command/sources/pgoutput/protocol.h"

namespace wal2json::command::pgoutput {

struct Numbering {
  // For each of the relation's columns. The true number lies between the lowest and the highest.
  struct Choice {
    int likeliest = 0;
    int lowest = 0;
    int highest = 0;
  };

  std::vector<Choice> choices;
  bool is_certain = true;
};

// A table that is not known at one of the two times is null there.
Numbering number_columns(const Relation& relation, const Facts* before, const Facts* after);

}  // namespace wal2json::command::pgoutput
