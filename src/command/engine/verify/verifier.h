#pragma once

// Proves a destination's table equal to the source's while both are written, with no help from the
// process that writes it.
//
// The destination is read as of one of its commits, and the source a moment later. The values that
// the stream overwrites in between are left out on both sides. All else must be equal.

#include "command/engine/verify/window.h"
#include "command/model/destination.h"

namespace wal2json::command::verify {

struct Verdict {
  enum class Kind : uint8_t { kEqual, kDifferent, kNotCompared, kSkipped };

  Kind kind = Kind::kNotCompared;
  std::string cause;  // of the last two
  uint64_t rows = 0;  // in the source
  std::vector<std::string> key_columns;
  Differences differences;
  bool has_more = false;  // those are only some of them
};

class Verifier {
 public:
  Verifier(Observer& source, Destination& destination)
      : source_(source), destination_(destination), window_(source), start_(source.now()) {}

  Verdict verify(Oid table);

 private:
  class Round;

  std::unique_ptr<TableView> view_when_caught_up(Oid table);
  std::optional<Verdict> compare(Oid table, std::set<size_t>& examined);

  Observer& source_;
  Destination& destination_;
  Window window_;
  const Lsn start_;  // all that was committed before this must be in the destination
};

}  // namespace wal2json::command::verify
