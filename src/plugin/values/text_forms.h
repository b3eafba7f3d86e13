#pragma once

// Gives each type's text, byte for byte as its output function does. A direct writer is chosen only
// under settings that it covers; anything else goes to the server's function. The one exception is
// money in a currency that does not have two decimals, which format 3 gives as a plain amount.

#include "plugin/server/server.h"

#include "plugin/server/currency.h"
#include "plugin/server/dependencies.h"
#include "plugin/server/memory.h"
#include "plugin/server/workarounds/fixed_settings.h"
#include "plugin/values/composites.h"
#include "plugin/values/datums.h"
#include "plugin/values/enum_labels.h"
#include "wal2json/format/table.h"

namespace wal2json {

// What the value writers of one run share.
struct WriterEnvironment {
  Buffer& scratch;  // for text that has yet to be escaped
  FixedSettings& settings;
  EnumLabels& enum_labels;
  Currency currency;
};

// A type's text, byte for byte as its output function gives it. write() makes it a JSON string.
class TextForm : public ValueWriter {
 public:
  virtual void put_text(Buffer& out, Value value) const = 0;

 protected:
  ~TextForm() = default;
};

// Text that never needs an escape.
template <PutText kPut>
class PlainText final : public TextForm {
 public:
  void put_text(Buffer& out, Value value) const override { kPut(out, value); }

  [[gnu::flatten]] void write(Buffer& out, Value value) const override {
    out.put('"');
    kPut(out, value);
    out.put('"');
  }
};

template <PutText kPut>
inline constexpr PlainText<kPut> kPlainText;

// Makes the text forms of one plan, for the settings in force.
class TextForms {
 public:
  TextForms(WriterEnvironment& environment, ContextArena& arena, Dependencies& dependencies)
      : environment_(environment),
        arena_(arena),
        dependencies_(dependencies),
        composites_(arena, dependencies) {}

  // A direct writer if there is one, and otherwise the server's function.
  const TextForm& fastest(Oid type);
  const TextForm& by_server(Oid type);

  Buffer& scratch() { return environment_.scratch; }
  WriterEnvironment& environment() { return environment_; }

 private:
  const TextForm* direct(Oid type);
  const TextForm* direct_range(Oid type);
  const TextForm* direct_array(Oid element);
  const TextForm* composite(TupleDesc descriptor);

  WriterEnvironment& environment_;
  ContextArena& arena_;
  Dependencies& dependencies_;
  CompositeWriters<TextForm> composites_;
};

}  // namespace wal2json
