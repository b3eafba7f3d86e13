#pragma once

// Brings the target's sequences up to the source's. No stream carries them.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

class Sequences {
 public:
  explicit Sequences(Context& context) : context_(context) {}

  // Waits that long for a sequence's lock in the source. Gives what it could not do.
  std::vector<std::string> update(Milliseconds patience);

 private:
  struct Sequence;

  std::vector<Sequence> list(std::vector<std::string>& failures);
  void read_values(std::span<Sequence> sequences, Milliseconds patience);
  std::string name_in_target(const Sequence& sequence);
  bool feeds_foreign_table(const std::string& sequence);
  void write(const Sequence& sequence);

  Context& context_;
  std::map<Oid, std::string> written_;  // a digest of each, to spare the target those that stay
};

}  // namespace wal2json::command::postgres
