#pragma once

// What the catalog says of one table, and what the options make of that. The server gives it as
// JSON, and the checkpoint keeps it in the same form, so `fields` has names that users have stored.
//
// A stamp is made of the xmin of catalog rows. It differs after any change to them, also after one
// that a later one has undone.

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/base/text.h"
#include "wal2json/action.h"
#include "wal2json/filter/treatment.h"

namespace wal2json::command::pgoutput {

// Of a type that is made of labels or of other types.
struct TypeFacts {
  struct Label {
    void fields(auto& visit) {
      visit("name", name);
      visit("stamp", stamp);
    }
    bool operator==(const Label&) const = default;

    std::string name;
    std::string stamp;
  };

  struct Part {
    void fields(auto& visit) {
      visit("field", field);
      visit("number", number);
      visit("type", type);
      visit("type_name", type_name);
    }
    bool operator==(const Part&) const = default;

    std::string field;  // its name and number in a composite
    int number = 0;
    Oid type = 0;
    std::string type_name;
  };

  void fields(auto& visit) {
    visit("oid", oid);
    visit("kind", kind);
    visit("delimiter", delimiter);
    visit("labels", labels);
    visit("parts", parts);
  }
  bool operator==(const TypeFacts&) const = default;

  Oid oid = 0;
  char kind = 'b';  // pg_type's typtype, or 'a' for an array
  char delimiter = ',';
  std::vector<Label> labels;
  std::vector<Part> parts;
};

struct ColumnFacts {
  void fields(auto& visit) {
    visit("name", name);
    visit("number", number);
    visit("stamp", stamp);
    visit("type", type);
    visit("modifier", modifier);
    visit("shown_type", shown_type);
    visit("type_name", type_name);
    visit("is_varlena", is_varlena);
    visit("is_required", is_required);
    visit("generated", generated);
    visit("identity", identity);
    visit("sources", sources);
    visit("default", default_expression);
    visit("missing", missing);
    visit("is_published", is_published);
    visit("position", position);
    visit("treatment", treatment);
  }
  bool operator==(const ColumnFacts&) const = default;

  std::string name;
  int number = 0;
  uint32_t stamp = 0;
  Oid type = 0;
  int32_t modifier = -1;
  Oid shown_type = 0;  // with its name, as the format gives it
  std::string type_name;
  bool is_varlena = false;
  bool is_required = false;
  char generated = '\0';  // these two are as pg_attribute has them
  char identity = '\0';
  std::vector<int> sources;  // the columns that it is generated from
  std::optional<std::string> default_expression;
  std::optional<std::string> missing;  // the text of what rows older than the column hold

  bool is_published = true;
  int position = 0;  // its number in the table that it is sent as
  Treatment treatment = Treatment::kSend;
};

// Of one that is unique and valid.
struct IndexFacts {
  void fields(auto& visit) {
    visit("columns", columns);
    visit("is_primary", is_primary);
    visit("is_chosen", is_chosen);
    visit("is_deferrable", is_deferrable);
    visit("is_plain", is_plain);
  }
  bool operator==(const IndexFacts&) const = default;

  std::vector<int> columns;
  bool is_primary = false;
  bool is_chosen = false;  // by REPLICA IDENTITY USING INDEX
  bool is_deferrable = false;
  bool is_plain = false;  // it ascends in its types' usual order, and has text as in the C locale
};

// A row of pg_publication_rel.
struct Membership {
  void fields(auto& visit) {
    visit("oid", oid);
    visit("publication", publication);
    visit("columns", columns);
    visit("has_filter", has_filter);
  }
  bool operator==(const Membership&) const = default;

  Oid oid = 0;
  std::string publication;
  std::vector<int> columns;  // empty if there is no list
  bool has_filter = false;
};

// What pgoutput sends of a table, under all the publications together.
struct Published {
  // What could give it another row filter for a while, and leave no trace in the catalog.
  enum class Yields : uint8_t { kToNothing, kToSchemas, kToSchemasAndTables };

  void fields(auto& visit) {
    visit("as", as);
    visit("actions", actions);
    visit("stamp", stamp);
    visit("is_listed", is_listed);
    visit("filters", filters);
    visit("yields", yields);
  }
  bool operator==(const Published&) const = default;

  Oid as = 0;  // itself, or the ancestor whose OID and columns its rows come with
  ActionSet actions;
  uint64_t stamp = 0;
  bool is_listed = false;  // by its own name, so that it cannot be made unlogged
  bool lists_disagree = false;
  Yields yields = Yields::kToNothing;
  std::vector<Oid> filters;  // the memberships whose row filters a copy obeys; any may let a row in
};

struct Facts {
  static Facts parse(std::string_view json);
  void add(std::string_view json);
  std::string json() const;

  void fields(auto& visit) {
    visit("oid", oid);
    visit("schema", schema);
    visit("name", name);
    visit("schema_oid", schema_oid);
    visit("is_partitioned", is_partitioned);
    visit("is_partition", is_partition);
    visit("is_logged", is_logged);
    visit("parents", parents);
    visit("memberships", memberships);
    visit("lineage", lineage);
    visit("stamp", stamp);
    detail_fields(visit);
    visit("published", published);
    visit("changes", changes);
    visit("lifts", lifts);
    visit("sent_as", sent_as);
    visit("has_unsure_range", has_unsure_range);
  }

  void detail_fields(auto& visit) {
    visit("is_detailed", is_detailed);
    visit("identity", identity);
    visit("file", file);
    visit("width", width);
    visit("columns", columns);
    visit("indexes", indexes);
    visit("types", types);
    visit("schema_stamp", schema_stamp);
    visit("attachment", attachment);
    visit("bound", bound);
    visit("partition_key", partition_key);
    visit("has_plain_partition_key", has_plain_partition_key);
    visit("default_partition", default_partition);
  }

  bool operator==(const Facts&) const = default;

  // Each is null if there is none.
  const ColumnFacts* column(int number) const;
  const ColumnFacts* column(std::string_view column_name) const;
  const TypeFacts* type(Oid type_oid) const;
  const IndexFacts* primary_key() const;
  const IndexFacts* identity_key() const;

  Oid base_of(Oid type_oid) const;  // without its domains
  std::set<Oid> types_of(
      Treatment treatment) const;  // all that such columns are made of, if it is sent
  bool has_identity() const { return identity == 'f' || identity_key() != nullptr; }
  bool has_own_name() const { return sent_as == oid; }

  // Whether pgoutput's rows come with its OID.
  bool holds_rows() const {
    return published.as == oid && (!is_partitioned || !published.actions.empty());
  }

  std::string label() const { return in_quotes(schema) + '.' + in_quotes(name); }

  Oid oid = 0;
  std::string schema;
  std::string name;
  Oid schema_oid = 0;
  bool is_partitioned = false;
  bool is_partition = false;
  bool is_logged = false;
  std::vector<Oid> parents;
  std::vector<Membership> memberships;
  std::vector<Oid> lineage;  // its parents, theirs and so on, the nearest first
  uint64_t stamp = 0;        // of all that its facts come from; 0 if they are partly guessed

  // These are read only for a table that may be sent, and for its lineage.
  bool is_detailed = false;
  char identity = 'n';
  Oid file = 0;
  int width = 0;  // the highest number that a column has had
  std::vector<ColumnFacts> columns;
  std::vector<IndexFacts> indexes;
  std::vector<TypeFacts> types;  // by their OIDs
  std::string schema_stamp;      // changes only when it moves to another schema
  std::string attachment;        // likewise, when it or an ancestor is attached
  std::optional<std::string> bound;
  std::vector<int> partition_key;        // 0 for an expression
  bool has_plain_partition_key = false;  // SQL's operators compare it as the partitions do
  Oid default_partition = 0;

  Published published;

  // For a table whose updates and deletes cannot be published: text that changes with those.
  std::string changes;

  // For one that yields: text that changes when any of those leaves a publication.
  std::string lifts;

  Oid sent_as = 0;                // 0 unless the options select it
  bool has_unsure_range = false;  // rows outside its bound may have been sent as the root's
};

using FactsPtr = std::shared_ptr<const Facts>;

std::vector<TypeFacts> parse_types(std::string_view json);
ColumnFacts parse_column(std::string_view json);

// Adds those that it lacks, and keeps them in order.
void add_types(std::vector<TypeFacts>& types, const std::vector<TypeFacts>& more);

}  // namespace wal2json::command::pgoutput
