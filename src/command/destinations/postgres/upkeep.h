#pragma once

// Follows what no stream carries: sequences, partitions, materialized views, unsent columns,
// collations and the whole schema. All of it is done between two of the engine's commits, in
// transactions of its own.

#include "command/destinations/postgres/sequences.h"

namespace wal2json::command::postgres {

class Upkeep {
 public:
  // `dumped_at` is kept at the source's position when the whole schema was last brought. `commit`
  // stores the records too.
  Upkeep(Context& context, const PostgresSettings& settings, Lsn& dumped_at,
         std::function<void()> commit)
      : context_(context),
        settings_(settings),
        dumped_at_(dumped_at),
        commit_(std::move(commit)),
        sequences_(context) {}

  // In the transaction that has made them, so that a query of the parent misses no row, and a
  // column is added before most rows are there.
  void finish_new_tables();

  // Every few seconds. The target holds all that the source committed before the position.
  bool is_due() const { return Clock::now() >= next_; }
  void run(Lsn position);

  void before_copies();
  void after_copies();

  // Throws if the end has been reached, and something could not be done.
  void before_exit(std::optional<Lsn> end);

 private:
  void restore_rest();
  void complete_schema();
  std::optional<std::string> compute_unsent_columns(Oid oid);
  std::vector<std::string> compute_unsent_columns();
  std::vector<std::string> refresh_views();
  std::vector<std::string> follow(const std::map<Oid, Attachment>& attachments,
                                  Milliseconds patience);
  void warn_once(const std::vector<std::string>& failures);

  Context& context_;
  const PostgresSettings& settings_;
  Lsn& dumped_at_;
  const std::function<void()> commit_;
  Sequences sequences_;
  Clock::time_point next_ = Clock::now() + 1s;
  bool has_rows_ = false;  // the first copies have ended

  // They are followed only when the stream has got to where they were read.
  std::map<Oid, Attachment> attachments_;
  Lsn attachments_read_at_ = 0;

  std::map<Oid, std::string> computed_;  // the UnsentColumns::version that was last followed
  std::set<std::string> reported_;
};

}  // namespace wal2json::command::postgres
