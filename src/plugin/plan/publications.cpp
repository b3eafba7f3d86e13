#include "plugin/plan/publications.h"

#include "plugin/server/catalog.h"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace wal2json {
namespace {

ActionSet actions_of(const Publication& publication) {
  ActionSet actions;
  if (publication.pubactions.pubinsert) actions.add(Action::kInsert);
  if (publication.pubactions.pubupdate) actions.add(Action::kUpdate);
  if (publication.pubactions.pubdelete) actions.add(Action::kDelete);
  if (publication.pubactions.pubtruncate) actions.add(Action::kTruncate);
  return actions;
}

// An unlogged table counts, since SET LOGGED writes its rows before the catalog says so.
bool can_be_published(Relation relation) {
  return RelationGetRelid(relation) >= FirstNormalObjectId &&
         (relation->rd_rel->relkind == RELKIND_RELATION || is_partitioned(relation));
}

bool covers_in_bulk(const Publication& publication, Oid table) {
  return publication.alltables || publishes_schema(publication.oid, schema_of(table));
}

// The row of pg_publication_rel, copied, or null.
HeapTuple membership(const Publication& publication, Oid table) {
  return SearchSysCacheCopy2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
                             ObjectIdGetDatum(publication.oid));
}

// The place in `ancestry` of the table whose name the rows take, if they are published at all.
std::optional<size_t> level_in(const Publication& publication, Relation relation,
                               std::span<const Oid> ancestry) {
  if (is_partitioned(relation) && !publication.pubviaroot) {
    return std::nullopt;
  }
  for (size_t level = ancestry.size(); level-- > 0;) {
    if (covers_in_bulk(publication, ancestry[level]) ||
        membership(publication, ancestry[level]) != nullptr) {
      return publication.pubviaroot ? level : 0;
    }
  }
  return std::nullopt;
}

// A row passes if any publication of that action lets it, so one with no filter lifts them all.
Node* condition_for(std::optional<Action> action, std::span<const Publication* const> publications,
                    Oid table) {
  List* alternatives = NIL;
  for (const Publication* publication : publications) {
    if (action && !actions_of(*publication).contains(*action)) continue;
    HeapTuple row = covers_in_bulk(*publication, table) ? nullptr : membership(*publication, table);
    Node* condition = row != nullptr ? row_filter_in(row) : nullptr;
    if (condition == nullptr) return nullptr;
    alternatives = lappend(alternatives, condition);
  }
  return alternatives != NIL ? reinterpret_cast<Node*>(make_orclause(alternatives)) : nullptr;
}

Bitmapset* withheld_by(const Publication& publication, Relation relation) {
  HeapTuple row = membership(publication, RelationGetRelid(relation));
  const Bitmapset* listed = row != nullptr ? column_list_in(row) : nullptr;
  Bitmapset* withheld = nullptr;
  for (int index = 0; index < RelationGetNumberOfAttributes(relation); ++index) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(relation), index);
    if (attribute->attisdropped || is_virtual(attribute)) continue;
    const bool sent = listed != nullptr ? bms_is_member(attribute->attnum, listed)
                                        : attribute->attgenerated == '\0' ||
                                              publishes_stored_columns(&publication);
    if (!sent) withheld = bms_add_member(withheld, attribute->attnum);
  }
  return withheld;
}

// Where publications disagree, pgoutput stops for good at that change. Going on with the columns
// that all of them publish lets nothing out that one of them keeps back.
void withhold_as_any_does(std::span<const Publication* const> publications, Published& published) {
  Relation relation = open_without_lock(published.as);
  Bitmapset* withheld = withheld_by(*publications.front(), relation);
  for (const Publication* publication : publications.subspan(1)) {
    const Bitmapset* more = withheld_by(*publication, relation);
    published.column_lists_disagree |= !bms_equal(more, withheld);
    withheld = bms_add_members(withheld, more);
  }
  RelationClose(relation);
  published.withheld = withheld;
}

}  // namespace

void require_publications(const Filters& filters) {
  if (!filters.publications) return;
  for (const std::string& name : *filters.publications) {
    if (OidIsValid(get_publication_oid(name.c_str(), true))) continue;
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("publication \"%s\" does not exist", name.c_str()),
            errhint("Check \"publication-names\". As in SQL, a name with capitals needs double "
                    "quotes."));
  }
}

const Publication* Publications::find(size_t index) {
  const Publication* publication = GetPublicationByName(names_[index].c_str(), true);
  if (publication == nullptr && !std::exchange(warned_[index], true)) {
    ereport(WARNING, errmsg("skipping publication \"%s\"", names_[index].c_str()),
            errdetail("It does not exist at the WAL position being read."));
  }
  return publication;
}

Published Publications::resolve(Relation relation, std::span<const Oid> ancestry,
                                Dependencies& dependencies) {
  for (const int cache : kPublicationCaches) dependencies.on_any_row_of(cache);
  Published published{.as = ancestry.front()};
  if (!can_be_published(relation)) return published;

  // Every publication adds its actions, but only those at the highest level have a further say.
  const auto highest = temporary_array<const Publication*>(names_.size());
  size_t count = 0;
  size_t top = 0;
  for (size_t index = 0; index < names_.size(); ++index) {
    const Publication* publication = find(index);
    const auto level =
        publication != nullptr ? level_in(*publication, relation, ancestry) : std::nullopt;
    if (!level) continue;
    published.actions.add(actions_of(*publication));
    if (*level > top) count = 0;
    top = std::max(top, *level);
    if (*level == top) highest[count++] = publication;
  }
  if (count == 0) return published;

  published.as = ancestry[top];
  // A partition's truncation cannot be sent under a root. The root's name would claim that all its
  // rows are gone, and the consumer does not know the partition's.
  if (top > 0) published.actions.remove(Action::kTruncate);
  withhold_as_any_does(highest.first(count), published);
  for (const Action action : {Action::kInsert, Action::kUpdate, Action::kDelete}) {
    published.conditions[static_cast<size_t>(action)] =
        condition_for(action, highest.first(count), published.as);
  }
  // A snapshot sends its rows as inserts even if inserts are not published. It then obeys the row
  // filters of the other actions.
  if (!published.actions.contains(Action::kInsert)) {
    published.conditions[static_cast<size_t>(Action::kInsert)] =
        condition_for(std::nullopt, highest.first(count), published.as);
  }
  return published;
}

}  // namespace wal2json
