#pragma once

// Looks at the catalog about once a second, on a connection of its own. A look that shows something
// new waits until the stream has passed all that it saw, and then becomes what consumers know.

#include <deque>

#include "command/sources/pgoutput/catalog_reader.h"
#include "command/sources/pgoutput/publisher.h"

namespace wal2json::command::pgoutput {

class CatalogWatch {
 public:
  struct Look {
    Reading reading;
    Lsn position = 0;
  };

  CatalogWatch(const Setup& setup, Policy& policy, Connection sql);

  Connection& sql() { return sql_; }
  CatalogReader& reader() { return reader_; }

  // From now on each look brings our publications in step.
  void keep_publications(bool has_slot);
  std::optional<Publisher::Refusal> refusal_of(Oid table) const;

  // From now on a look throws if one is missing. From 18 the server would go on without it.
  void require_publications() { requires_publications_ = true; }

  // The tables that are not listed as they should be, and whether any may yet be.
  std::set<Oid> refused_tables() const;
  bool has_passing_refusal() const;

  // With `is_wanted` it waits for the stream even if it shows nothing new. Gives its position, if
  // so.
  std::optional<Lsn> look(bool is_wanted = false);
  bool is_due() const { return Clock::now() >= next_look_; }
  const Catalog& latest() const { return *latest_.catalog; }

  // The position of the next look that the stream has passed, once for each. They are then taken in
  // that order.
  std::optional<Lsn> next_before(Lsn position);
  Look take();
  bool has_waiting_looks() const { return !waiting_.empty(); }

  // Whether the table was just so when that transaction ended, or at some time since.
  bool confirms(const Facts& table, uint32_t xid);

  // The earliest look that has seen the transaction. A commit is in the stream before it is
  // visible, and for longer if it waits for a standby. So this may be null, and the more readily if
  // it is not `needed`.
  std::shared_ptr<const Catalog> after(uint32_t xid, bool is_needed);

 private:
  void check_publications();
  const Reading* first_that_saw(uint32_t xid) const;

  const Setup& setup_;
  Connection sql_;
  CatalogReader reader_;
  std::optional<Publisher> publisher_;
  bool has_slot_ = false;
  bool may_be_out_of_step_ = false;
  bool requires_publications_ = false;

  Reading passed_;  // the last that was taken, with the latest snapshot that showed the same
  std::deque<Look> waiting_;
  size_t announced_ = 0;
  Reading latest_;
  Clock::time_point next_look_;
  Clock::time_point next_extra_look_;
};

}  // namespace wal2json::command::pgoutput
