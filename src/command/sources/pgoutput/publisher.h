#pragma once

// Keeps the command's own two publications in step with the options and the catalog.
//
// The server refuses an UPDATE or a DELETE that a publication cannot send. So tables are listed one
// by one, each in the publication and with the list of columns that it can bear.

#include "command/sources/pgoutput/catalog.h"
#include "command/sources/pgoutput/setup.h"

namespace wal2json::command::pgoutput {

// Where a table belongs.
struct Listing {
  bool operator==(const Listing&) const = default;

  std::string publication;   // empty for none
  std::vector<int> columns;  // empty for all
};

Listing listing_for(const Setup& setup, const Facts& table);

// As it is written after ADD TABLE.
std::string listed_form(const Facts& table, const Listing& listing);

// The statement that makes one of the two, or one like it under another name.
std::string creation_of(const std::string& name, bool has_updates, int major,
                        const std::string& tables = "");

// How many of the slot's two there are.
int count_own_publications(Connection& sql, const std::string& slot);
void create_own_publications(Connection& sql, const std::string& slot);
void empty_own_publications(Connection& sql, const std::string& slot);

// Gives whether there were any.
bool drop_own_publications(Connection& sql, const std::string& slot);

class Publisher {
 public:
  // Why a table is not where it belongs.
  struct Refusal {
    bool is_lasting() const;

    Error error;
    bool is_busy = false;
    Clock::time_point since = Clock::now();
    Clock::time_point next_try;
    int tries = 0;
    bool is_told = false;
  };

  Publisher(const Setup& setup, Connection& sql) : setup_(setup), sql_(sql) {}

  // Gives whether the catalog is worth another look. Until there is a slot, nothing that writers do
  // meanwhile matters.
  bool keep_in_step(const Catalog& catalog, bool has_slot);

  const std::map<Oid, Refusal>& refusals() const { return refusals_; }

 private:
  bool try_to_list(const Facts& table, const Listing& listing, bool has_slot);
  void list(const Facts& table, const Listing& listing, bool has_slot);
  void note_refusal(const Facts& table, const ServerError& error);

  const Setup& setup_;
  Connection& sql_;
  std::map<Oid, Refusal> refusals_;
};

// For a table that the role may not publish.
Error refusal_for_role(Connection& sql, const Facts& table, const std::string& slot);

}  // namespace wal2json::command::pgoutput
