#pragma once

// Describes what the types of one plan are made of, and watches all that it reads. Each type is
// read once, however often it occurs. The results are in the current memory context.

#include "plugin/server/server.h"

#include "plugin/server/dependencies.h"
#include "plugin/server/memory.h"
#include "wal2json/format/table.h"

namespace wal2json {

// A name that is a part of the text of values: an enum's label, or a composite's field.
struct EmbeddedName {
  uint64 subject;  // which label or field it is
  uint64 digest;   // of its name
};

class TypeDescriber {
 public:
  struct Description {
    const TypeInfo* info = nullptr;  // null for a plain type

    // Counted as if it were written out, in which a type is repeated wherever it is used.
    uint64 labels = 0;
    uint64 parts = 0;
    int depth = 0;

    uint64 shape = 0;             // a digest of how many fields each composite has; 0 with none
    bool may_be_literal = false;  // format 3 may send a value, or a composite in it, as one string

    // Returns `info`, or null if that would be too large for a record or too deep for a JSON
    // parser.
    const TypeInfo* info_to_send() const;
  };

  explicit TypeDescriber(Dependencies& dependencies) : dependencies_(dependencies) {}

  Description describe(Oid type, int32 modifier);

  // Those of all the types that were described.
  std::span<EmbeddedName> embedded_names() const { return embedded_names_.items(); }

  // The relations that hold the fields of the composites among them.
  std::span<const Oid> composites() const { return composites_.items(); }

 private:
  struct Known {
    Oid type;
    Description description;
  };

  Description read(const FormData_pg_type& type, int32 modifier);
  Description of_enum(Oid type);
  Description of_composite(Oid relation);
  Description of_one_part(TypeInfo::Kind kind, Oid type, int32 modifier);
  TypePart add_part(Description& whole, Oid type, int32 modifier);

  Dependencies& dependencies_;
  Vector<Known> known_;
  Vector<EmbeddedName> embedded_names_;
  Vector<Oid> composites_;
};

}  // namespace wal2json
