#include "plugin/plan/column_entries.h"

#include "plugin/plan/listed_columns.h"
#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
}

namespace wal2json {
namespace {

bool names_one_table(const PatternSet::Entry& entry) {
  return entry.pattern[0].is_literal() && entry.pattern[1].is_literal();
}

Oid table_of(const PatternSet::Entry& entry) {
  const std::string& schema = entry.pattern[0].runs[0];
  const std::string& table = entry.pattern[1].runs[0];
  if (std::max(schema.size(), table.size()) >= NAMEDATALEN) return InvalidOid;
  const Oid found = get_relname_relid(table.c_str(), get_namespace_oid(schema.c_str(), true));
  return OidIsValid(found) && is_decoded_table(found) ? found : InvalidOid;
}

// Gives nothing if there is no such table, or it was just dropped.
std::optional<TableName> name_if_it_exists(Oid table) {
  const char* schema = get_namespace_name(get_rel_namespace(table));
  const char* name = get_rel_name(table);
  if (schema == nullptr || name == nullptr) return std::nullopt;
  return TableName{schema, name};
}

List* relations_read_by(Oid view) {
  List* found = NIL;
  const auto note = [&](HeapTuple row) {
    const auto& link = fields_of<FormData_pg_depend>(row);
    if (link.refclassid == RelationRelationId) found = lappend_oid(found, link.refobjid);
  };
  scan_catalog(RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, view}},
               [&](HeapTuple rule) {
                 scan_catalog(DependRelationId, DependDependerIndexId,
                              {{Anum_pg_depend_classid, RewriteRelationId},
                               {Anum_pg_depend_objid, fields_of<FormData_pg_rewrite>(rule).oid}},
                              note);
               });
  return found;
}

class Search {
 public:
  Search(const Filters& filters, const PatternSet& list)
      : filters_(filters),
        columns_(list),
        reach_(temporary_array<EntryMatch>(columns_.entries().size())),
        unmatched_patterns_(reach_.size() -
                            std::ranges::count_if(columns_.entries(), names_one_table)) {}

  std::span<const EntryMatch> run() {
    for (size_t place = 0; place < reach_.size(); ++place) {
      const PatternSet::Entry& entry = columns_.entries()[place];
      if (!reach_[place].matches && names_one_table(entry)) visit(table_of(entry));
    }
    for (const GivenPin& pin : filters_.given_pins()) visit(pin);
    if (unmatched_patterns_ == 0) return reach_;
    for (const Oid table : read_decoded_tables()) {
      visit(table);
      if (unmatched_patterns_ == 0) break;
    }
    return reach_;
  }

 private:
  void visit(Oid table) {
    CHECK_FOR_INTERRUPTS();
    const std::optional<TableName> name = name_if_it_exists(table);
    if (!name) return;
    scan_columns(table, [&](const FormData_pg_attribute& attribute) {
      note_matches(table, *name, NameStr(attribute.attname));
    });
  }

  // A user who was told that such an entry matches nothing would take it out, and expose the
  // column.
  void visit(const GivenPin& pin) {
    CHECK_FOR_INTERRUPTS();
    const TableName name{pin.schema, pin.table};
    if (pin.column_number != 0) return note_matches(pin.table_oid, name, pin.column.c_str());
    scan_columns(pin.table_oid, [&](const FormData_pg_attribute& attribute) {
      note_matches(pin.table_oid, name, NameStr(attribute.attname));
    });
  }

  void note_matches(Oid table, const TableName& name, const char* column) {
    const std::array<std::string_view, 3> names{name.schema, name.table, column};
    columns_.any_match(names, filters_.character_length, [&](size_t place) {
      if (reach_[place].matches) return false;
      reach_[place] = {true, uncovered_relative(table, column)};
      if (!names_one_table(columns_.entries()[place])) --unmatched_patterns_;
      return false;
    });
  }

  Oid uncovered_relative(Oid table, const char* column) const {
    const List* relatives =
        get_rel_relkind(table) == RELKIND_MATVIEW ? relations_read_by(table) : NIL;
    for (int index = 0; index < list_length(relatives); ++index) {
      const Oid relative = list_nth_oid(relatives, index);
      const std::optional<TableName> name = name_if_it_exists(relative);
      if (name && is_decoded_table(relative) && get_attnum(relative, column) > 0 &&
          filters_.selects_table(name->schema, name->table) && !is_covered(*name, column)) {
        return relative;
      }
    }
    return InvalidOid;
  }

  bool is_covered(const TableName& name, const char* column) const {
    if (&columns_ != &filters_.added_columns) {
      return listed_treatment(filters_, {&name, 1}, column) != Treatment::kSend;
    }
    return filters_.tables_with_added_columns.matches(std::array{name.schema, name.table},
                                                      filters_.character_length);
  }

  const Filters& filters_;
  const PatternSet& columns_;
  std::span<EntryMatch> reach_;
  size_t unmatched_patterns_;  // those for which every table may have to be tried
};

}  // namespace

std::span<const EntryMatch> match_entries(const Filters& filters, const PatternSet& list) {
  return Search(filters, list).run();
}

}  // namespace wal2json
