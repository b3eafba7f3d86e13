#pragma once

// An outline compiled by one of the core's emitters, with a writer for each column.

#include "command/sources/pgoutput/memory.h"
#include "command/sources/pgoutput/outline.h"
#include "command/sources/pgoutput/setup.h"
#include "command/sources/pgoutput/value_forms.h"

namespace wal2json::command::pgoutput {

class Plan {
 public:
  // What its tuples have: pgoutput's have each published column, and COPY's just those that are
  // sent.
  enum class Tuples : bool { kPublished, kSent };

  Plan(const Setup& setup, Emitter& emitter, Outline outline, Tuples tuples);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // For max-value-size. `place` is in a tuple.
  size_t size_of(std::string_view text, size_t place) const;

  // Whether a row has only what the description allows. Those whose NULLs it does not allow are
  // added to `null_columns`, by their numbers.
  bool allows(const Tuple& row, std::set<int>* null_columns = nullptr) const;

  const Outline outline;
  size_t width = 0;  // of a tuple
  const Layout* layout = nullptr;
  uint64_t description = 0;  // a digest of its R record, if the format has those

  // As CellPicker needs them.
  std::vector<uint16_t> sources;
  bool sends_tuple_as_is = false;
  RowIdentity identity;

 private:
  struct Check {
    uint16_t place;
    const ColumnFacts* column;
    const Shape* shape;
  };

  void choose_sources(Tuples tuples);
  core::Column describe(const ColumnFacts& column);

  const Setup& setup_;
  HeapArena arena_;
  Shapes shapes_;
  std::vector<Oid> varlena_types_;  // for each place in a tuple; 0 for a type of fixed length
  std::vector<Check> checks_;
};

}  // namespace wal2json::command::pgoutput
