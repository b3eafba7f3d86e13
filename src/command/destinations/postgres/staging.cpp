#include "command/destinations/postgres/staging.h"

namespace wal2json::command::postgres {
namespace {

std::string staging_name(Oid table) {
  return fmt::format("wal2json.copy_{}", table);
}

// In all of this SQL, t is the real table and s the staging one.
class Merge {
 public:
  explicit Merge(const Mapping& real) : real_(real), staging_(staging_of(real)) {
    for (size_t index = 0; index < real.columns.size(); ++index) {
      if (!real.columns[index].is_written) continue;
      add_item(names_, real.columns[index].name);
      add_item(ours_, "t." + real.columns[index].name);
      add_item(theirs_, "s." + staging_.columns[index].name);
    }
    for (const size_t index : real.schema.key) {
      const Mapping::Column& column = real.columns[index];
      add_item(
          same_key_,
          fmt::format("t.{} {} s.{}", column.name, column.equals, staging_.columns[index].name),
          " AND ");
    }
  }

  // A row that differs is deleted and inserted, as an update could break a unique index on its way
  // and cannot set an identity. The count has all those rows deleted before the first is inserted.
  std::string by_key() const {
    std::string names = names_;
    std::string values = theirs_;
    for (const std::string& extra : real_.extra_columns) {
      add_item(names, extra);
      add_item(values, fmt::format("t.{} AS {}", extra, in_quotes("t" + extra)));
    }
    return fmt::format(
        R"(DELETE FROM {0} t WHERE NOT EXISTS (SELECT FROM {1} s WHERE {2});
           WITH old AS (DELETE FROM {0} t USING {1} s WHERE {2} AND {3} <> {4} RETURNING {5})
           {6} SELECT * FROM old WHERE (SELECT count(*) FROM old) > 0;
           {7} SELECT {8} FROM {1} s WHERE NOT EXISTS (SELECT FROM {0} t WHERE {2}))",
        real_.alone, staging_.table, same_key_, text_of(ours_), text_of(theirs_), values,
        insert_into(names), insert_into(names_), theirs_);
  }

  // Equal rows are numbered, so that each side ends with as many of them.
  std::string by_whole_rows() const {
    const auto surplus = [](const std::string& table, const std::string& row,
                            const std::string& other_table, const std::string& other_row) {
      return fmt::format(
          R"(SELECT part, place FROM (
               SELECT tableoid AS part, ctid AS place, {1} AS line,
                      row_number() OVER (PARTITION BY {1}) AS number FROM {0}) own
             LEFT JOIN (SELECT {3} AS line, count(*) FROM {2} GROUP BY 1) other USING (line)
             WHERE number > coalesce(count, 0))",
          table, text_of(row), other_table, text_of(other_row));
    };
    const std::string real = real_.alone + " t";
    const std::string staging = staging_.table + " s";
    return fmt::format(
        "DELETE FROM {} WHERE (tableoid, ctid) IN ({}); {} SELECT {} FROM {} WHERE (tableoid, "
        "ctid) "
        "IN ({})",
        real, surplus(real, ours_, staging, theirs_), insert_into(names_), theirs_, staging,
        surplus(staging, theirs_, real, ours_));
  }

  std::string lacks_successor() const {
    return fmt::format("NOT EXISTS (SELECT FROM {} s WHERE {})", staging_.table,
                       can_go_by_key() ? same_key_ : text_of(ours_) + " = " + text_of(theirs_));
  }

  std::string has_as_many_rows() const {
    return fmt::format("SELECT WHERE (SELECT count(*) FROM {}) = (SELECT count(*) FROM {})",
                       real_.alone, staging_.table);
  }

  bool can_go_by_key() const { return real_.has_sure_key() && !names_.empty(); }

 private:
  static std::string text_of(const std::string& values) {
    return fmt::format(R"(ROW({})::text COLLATE "C")", values);
  }

  std::string insert_into(const std::string& names) const {
    return fmt::format("INSERT INTO {} {} OVERRIDING SYSTEM VALUE", real_.table,
                       names.empty() ? "" : '(' + names + ')');
  }

  const Mapping& real_;
  const Mapping staging_;
  std::string names_;
  std::string ours_;
  std::string theirs_;
  std::string same_key_;
};

}  // namespace

Mapping staging_of(const Mapping& real) {
  const std::string name = staging_name(real.schema.oid);
  Mapping staging{real.schema, name, name, real.columns};
  for (size_t index = 0; index < staging.columns.size(); ++index) {
    Mapping::Column& column = staging.columns[index];
    column.name = fmt::format("c{}", real.schema.columns[index].position);
    column.is_written = column.is_settable = true;
  }
  return staging;
}

void create_staging(Context& context, const Mapping& real) {
  if (std::exchange(context.tables.edit(real.schema.oid).is_staged, true)) return;
  const Mapping staging = staging_of(real);
  std::string columns;
  std::string key;
  for (const Mapping::Column& column : staging.columns)
    add_item(columns, column.name + ' ' + column.type);
  for (const size_t index : real.schema.key) add_item(key, staging.columns[index].name);
  context.target.write(fmt::format("CREATE TABLE {0} ({1}); ALTER TABLE {0} REPLICA IDENTITY FULL",
                                   staging.table, columns));
  if (!key.empty())
    context.target.attempt(fmt::format("CREATE INDEX ON {} ({})", staging.table, key));
}

void drop_staging(Context& context, Oid table) {
  if (!context.tables.at(table).is_staged) return;
  context.target.write("DROP TABLE IF EXISTS " + staging_name(table));
  context.tables.edit(table).is_staged = false;
}

std::string lacks_successor(const Mapping& real) {
  return Merge(real).lacks_successor();
}

// A table with no unique index may have had one key twice.
void merge_staging(Context& context, const Mapping& real) {
  Target& target = context.target;
  const Merge merge(real);
  refuse_triggers(target, real);
  target.write("ANALYZE " + staging_name(real.schema.oid));
  if (merge.can_go_by_key()) target.write(merge.by_key());
  if (!merge.can_go_by_key() || target.write(merge.has_as_many_rows()).rows() == 0)
    target.write(merge.by_whole_rows());
  drop_staging(context, real.schema.oid);
}

}  // namespace wal2json::command::postgres
