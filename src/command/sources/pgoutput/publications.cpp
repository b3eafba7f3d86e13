#include "command/sources/pgoutput/publications.h"

namespace wal2json::command::pgoutput {
namespace {

// How one publication comes to have a table.
struct Cover {
  const Publication* publication;
  size_t level;  // in the table's ancestry, of the one whose OID its rows come with
  std::string stamp;
};

const Membership* membership_in(const Publication& publication, const Facts& table) {
  const auto found =
      std::ranges::find(table.memberships, publication.name, &Membership::publication);
  return found != table.memberships.end() ? &*found : nullptr;
}

bool has_in_bulk(const Publication& publication, const Facts& table) {
  return publication.has_all_tables || publication.schemas.contains(table.schema_oid);
}

// It changes whenever the table leaves the publication, however soon it returns. A published schema
// lifts a row filter, so a table that has one depends on its schema too.
std::string stamp_of_cover(const Publication& publication, const Facts& covered) {
  if (publication.has_all_tables) return "all";
  const Membership* row = membership_in(publication, covered);
  if (row != nullptr && !row->has_filter) return fmt::to_string(row->oid);
  const auto schema = publication.schemas.find(covered.schema_oid);
  return fmt::format("{}{} {}", row != nullptr ? fmt::format("{} ", row->oid) : "",
                     schema != publication.schemas.end() ? schema->second : 0,
                     covered.schema_stamp);
}

std::optional<Cover> cover_by(const Publication& publication,
                              const std::vector<const Facts*>& ancestry) {
  const Facts& table = *ancestry.front();
  if (!table.is_logged || (table.is_partitioned && !publication.is_via_root)) return std::nullopt;
  for (size_t level = ancestry.size(); level-- > 0;) {
    const Facts& covered = *ancestry[level];
    if (!has_in_bulk(publication, covered) && membership_in(publication, covered) == nullptr)
      continue;
    const bool is_by_ancestor = level > 0 && !publication.has_all_tables;
    return Cover{&publication, publication.is_via_root ? level : 0,
                 fmt::format("{} {} {};", publication.stamp, stamp_of_cover(publication, covered),
                             is_by_ancestor ? table.attachment : "")};
  }
  return std::nullopt;
}

bool publishes(const Publication& publication, const Facts& holder, const ColumnFacts& column) {
  const Membership* row = membership_in(publication, holder);
  if (row == nullptr || row->columns.empty()) {
    return column.generated == '\0' || publication.has_generated_columns;
  }
  const ColumnFacts* listed = holder.column(column.name);
  return listed != nullptr && std::ranges::count(row->columns, listed->number) > 0;
}

// A copy obeys the filters of inserts or, where those are not published, of the other actions. A
// publication with no filter lifts them all.
std::vector<Oid> filters_for_copy(const std::vector<Cover>& covers, const Facts& holder,
                                  bool has_inserts) {
  std::vector<Oid> filters;
  for (const Cover& cover : covers) {
    if (has_inserts && !cover.publication->actions.contains(Action::kInsert)) continue;
    const Membership* row = membership_in(*cover.publication, holder);
    if (row == nullptr || !row->has_filter || has_in_bulk(*cover.publication, holder)) return {};
    filters.push_back(row->oid);
  }
  return filters;
}

// A filter is lifted while its publication has the table's schema, or another one has the table.
// By way of the root, the filter is that of the highest ancestor that is published.
Published::Yields yields_of(const Published& published, size_t publications, bool is_below_root) {
  using enum Published::Yields;
  if (is_below_root) return kToSchemasAndTables;
  if (published.filters.empty()) return kToNothing;
  return publications > 1 ? kToSchemasAndTables : kToSchemas;
}

// Attaching or detaching a table changes all of its columns' stamps, and little else does.
uint32_t stamp_of_attachment(const Facts& root) {
  const auto oldest = std::ranges::min_element(root.columns, {}, &ColumnFacts::stamp);
  return oldest != root.columns.end() ? oldest->stamp : 0;
}

}  // namespace

// Every publication adds its actions, but only those at the highest level have a further say.
void resolve_publications(const std::vector<Publication>& publications, const Catalog& catalog,
                          Facts& table) {
  const std::vector<const Facts*> ancestry = catalog.ancestry(table);
  Published published;
  std::vector<Cover> covers;
  std::string stamp;
  size_t top = 0;
  for (const Publication& publication : publications) {
    std::optional<Cover> cover = cover_by(publication, ancestry);
    if (!cover) continue;
    published.actions.add(publication.actions);
    published.is_listed |= membership_in(publication, table) != nullptr;
    stamp += cover->stamp;
    top = std::max(top, cover->level);
    covers.push_back(std::move(*cover));
  }
  std::erase_if(covers, [&](const Cover& cover) { return cover.level < top; });
  const Facts& holder = *ancestry[top];
  published.as = holder.oid;
  published.filters = filters_for_copy(covers, holder, published.actions.contains(Action::kInsert));
  // A partition's own filter counts even where it is published by way of an ancestor.
  for (const Oid filter : published.filters) stamp += fmt::format(" {}", filter);
  const bool is_via_root =
      !covers.empty() && std::ranges::any_of(publications, &Publication::is_via_root);
  if (is_via_root) stamp += fmt::format(" {}", stamp_of_attachment(*ancestry.back()));
  published.yields =
      yields_of(published, publications.size(), is_via_root && &holder != ancestry.back());
  published.stamp = digest(stamp);
  table.published = std::move(published);

  // A table that is in none has the columns that it will have once it joins.
  for (ColumnFacts& column : table.columns) {
    const auto has_it = [&](const Publication& each) { return publishes(each, holder, column); };
    const auto is_in = [&](const Cover& cover) { return has_it(*cover.publication); };
    table.published.lists_disagree |= column.generated != 'v' &&
                                      std::ranges::any_of(covers, is_in) &&
                                      !std::ranges::all_of(covers, is_in);
    column.is_published =
        column.generated != 'v' && (covers.empty() ? std::ranges::all_of(publications, has_it)
                                                   : std::ranges::all_of(covers, is_in));
  }
}

}  // namespace wal2json::command::pgoutput
