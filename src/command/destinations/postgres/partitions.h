#pragma once

// Attaches and detaches the target's partitions as the source's have been. Rows go straight to
// their own partition, so this decides only what a query of the parent shows. No stream tells of
// it.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// Of the tables that the command keeps, as the source has them today.
std::map<Oid, Attachment> read_attachments(Context& context);

// Gives what it could not do, by table.
std::map<Oid, std::string> follow_attachments(Context& context,
                                              const std::map<Oid, Attachment>& today);

// For a moment at which a table must not be taken for a part of what it has left.
void detach_departed(Context& context);

// For a change that rewrites a family's rows. Those of a member that has left the stream would then
// count as written by someone else.
void detach_leavers(Context& context, const Relation& table);

// Whether the source's rows fill that column anywhere in the table's family.
bool is_from_source(Context& context, const Relation& table, const std::string& column);

// For a table that is about to be replaced. They are then attached to its successor.
void detach_children(Context& context, Oid parent);

}  // namespace wal2json::command::postgres
