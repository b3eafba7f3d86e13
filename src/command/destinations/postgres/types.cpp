#include "command/destinations/postgres/types.h"

namespace wal2json::command::postgres {
namespace {

using TypeKind = DataType::Kind;

constexpr Oid kFirstUserOid = 16384;

bool is_users(const DataType& type) {
  return type.oid >= kFirstUserOid && type.kind != TypeKind::kBase && type.kind != TypeKind::kArray;
}

std::vector<Oid> parts_of(const DataType& type) {
  std::vector<Oid> parts(type.parts.size());
  std::ranges::transform(type.parts, parts.begin(), &DataType::oid);
  return parts;
}

class TypeFollower {
 public:
  TypeFollower(Context& context, const DataType& type)
      : context_(context), target_(context.target), type_(type) {}

  void run(bool when_sure) {
    const TargetType* known = context_.types.find(type_.oid);
    if (known != nullptr && known->name == name_ && known->labels == type_.labels &&
        known->parts == parts_of(type_)) {
      return;
    }
    if (known == nullptr && is_row_type(name_)) return;  // which changes with its table
    take_name(known);
    if (!exists(name_)) {
      create();
    } else if (type_.kind == TypeKind::kEnum) {
      if (known != nullptr && type_.labels.size() < known->labels.size()) return;
      follow_labels(known);
    } else if (type_.kind == TypeKind::kComposite && known != nullptr) {
      if (!follow_fields(*known, when_sure)) return;
    }
    context_.types.edit(type_.oid) = {name_, type_.labels, parts_of(type_)};
  }

 private:
  Result look_up(const TableName& name) {
    return target_.read(fmt::format(
        "SELECT relkind FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid WHERE typname = {}"
        " AND typnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {})"
        " AND NOT (typcategory = 'A' AND typtype = 'b')",
        target_.literal(name.table), target_.literal(name.schema)));
  }

  bool exists(const TableName& name) { return look_up(name).rows() > 0; }

  bool is_row_type(const TableName& name) {
    const Result found = look_up(name);
    return found.rows() > 0 && !found.text(0, "relkind").empty() && found.text(0, "relkind") != "c";
  }

  // One that stood in for a table's row keeps its spare name once that table is there.
  void take_name(const TargetType* known) {
    if (known != nullptr && (known->name == name_ || is_row_type(name_))) {
      name_ = known->name;
      return;
    }
    make_way_among_types(context_, name_);
    if (known == nullptr) return;
    if (exists(known->name) && !exists(name_)) target_.rename("TYPE", known->name, name_);
    context_.types.edit(type_.oid).name = name_;
  }

  std::string part(size_t index = 0) const { return name_of_type(context_, type_.parts[index]); }

  void create() {
    target_.create_schema(name_.schema);
    std::string items;
    for (size_t index = 0; index < type_.labels.size(); ++index) {
      const std::string& label = type_.labels[index];
      add_item(items, type_.kind == TypeKind::kEnum ? target_.literal(label)
                                                    : in_quotes(label) + ' ' + part(index));
    }
    target_.write("CREATE " + definition(name_.label(), items));
    if (type_.kind != TypeKind::kDomain) return;
    const std::string value = context_.source.default_of_domain(type_.oid);
    if (value.empty()) return;
    if (const Rejection rejection = target_.attempt(
            fmt::format("ALTER DOMAIN {} SET DEFAULT ({})", name_.label(), value))) {
      warn(fmt::format("domain {} has not got its default in the target: {}", name_.label(),
                       rejection->what()));
    }
  }

  // A description does not name a multirange's range.
  std::string definition(const std::string& name, const std::string& items) {
    switch (type_.kind) {
      case TypeKind::kEnum: return fmt::format("TYPE {} AS ENUM ({})", name, items);
      case TypeKind::kDomain: return fmt::format("DOMAIN {} AS {}", name, part());
      case TypeKind::kRange: return fmt::format("TYPE {} AS RANGE (subtype = {})", name, part());
      case TypeKind::kMultirange:
        return fmt::format("TYPE {} AS RANGE (subtype = {}, multirange_type_name = {})",
                           target_.spare_name(name_).label(), part(), name);
      default: return fmt::format("TYPE {} AS ({})", name, items);
    }
  }

  void alter(const std::string& action) {
    target_.write(fmt::format("ALTER TYPE {} {}", name_.label(), action));
  }

  std::set<std::string> labels_in_target() {
    const Result found =
        target_.read(fmt::format("SELECT enumlabel FROM pg_enum WHERE enumtypid = {}::regtype",
                                 target_.literal(name_.label())));
    std::set<std::string> labels;
    for (int row = 0; row < found.rows(); ++row) labels.insert(found.text(row, "enumlabel"));
    return labels;
  }

  // A label that the target has besides is left alone.
  void follow_labels(const TargetType* known) {
    if (known != nullptr) rename_labels(known->labels);
    const std::set<std::string> present = labels_in_target();
    const std::vector<std::string>& labels = type_.labels;
    for (size_t index = labels.size(); index-- > 0;) {
      if (present.contains(labels[index])) continue;
      const bool is_last = index + 1 == labels.size();
      alter(fmt::format("ADD VALUE {}{}", target_.literal(labels[index]),
                        is_last ? "" : " BEFORE " + target_.literal(labels[index + 1])));
      context_.has_new_label = true;
    }
  }

  void rename_labels(const std::vector<std::string>& old_labels) {
    const std::set<std::string> present = labels_in_target();
    const std::vector<size_t> places = places_of_labels(old_labels, type_.labels);
    std::vector<std::pair<std::string, std::string>> renames;
    for (size_t index = 0; index < old_labels.size(); ++index) {
      const std::string& label = type_.labels[places[index]];
      if (label != old_labels[index] && present.contains(old_labels[index]))
        renames.emplace_back(old_labels[index], label);
    }
    rename_all(renames, [&](const std::string& from, const std::string& to) {
      alter(fmt::format("RENAME VALUE {} TO {}", target_.literal(from), target_.literal(to)));
    });
  }

  // Two may be swapped.
  static void rename_all(const std::vector<std::pair<std::string, std::string>>& renames,
                         const auto& rename) {
    const auto spare = [](size_t index) { return fmt::format("wal2json renames {}", index); };
    for (size_t index = 0; index < renames.size(); ++index)
      rename(renames[index].first, spare(index));
    for (size_t index = 0; index < renames.size(); ++index)
      rename(spare(index), renames[index].second);
  }

  // Fields have no identity. If the old ones' types are all still in their places, another name is
  // a rename, and otherwise a field goes by its name. Gives whether it has followed.
  bool follow_fields(const TargetType& known, bool when_sure) {
    const std::vector<Oid> parts = parts_of(type_);
    const bool has_all = std::ranges::mismatch(known.parts, parts).in1 == known.parts.end();
    const bool is_prefix =
        std::ranges::mismatch(type_.labels, known.labels).in1 == type_.labels.end();
    if (is_prefix && parts.size() < known.parts.size() && !when_sure) return false;
    std::vector<std::pair<std::string, std::string>> renames;
    size_t kept = 0;
    for (size_t index = 0; index < known.parts.size(); ++index) {
      const std::string& name = known.labels[index];
      if (!has_all && (kept == parts.size() || parts[kept] != known.parts[index] ||
                       type_.labels[kept] != name)) {
        alter(fmt::format("DROP ATTRIBUTE IF EXISTS {} CASCADE", in_quotes(name)));
      } else if (const std::string& now = type_.labels[kept++]; now != name) {
        renames.emplace_back(name, now);
      }
    }
    rename_all(renames, [&](const std::string& from, const std::string& to) {
      alter(fmt::format("RENAME ATTRIBUTE {} TO {} CASCADE", in_quotes(from), in_quotes(to)));
    });
    const Relation present = Relation::get(target_, name_);
    for (size_t index = kept; index < parts.size(); ++index) {
      if (present.column(type_.labels[index]) != nullptr) continue;
      alter(
          fmt::format("ADD ATTRIBUTE {} {} CASCADE", in_quotes(type_.labels[index]), part(index)));
    }
    return true;
  }

  Context& context_;
  Target& target_;
  const DataType& type_;
  TableName name_ = TableName::from_sql(type_.name);
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
void follow_type(Context& context, const DataType& type, bool when_sure,
                 const std::set<Oid>& except = {}) {
  if (type.oid < kFirstUserOid || except.contains(type.oid)) return;
  for (const DataType& part : type.parts) follow_type(context, part, when_sure, except);
  if (is_users(type)) TypeFollower(context, type).run(when_sure);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
void collect_types(const DataType& type, std::set<Oid>& oids) {
  if (type.oid < kFirstUserOid || !oids.insert(type.oid).second) return;
  for (const DataType& part : type.parts) collect_types(part, oids);
}

}  // namespace

void follow_types(Context& context, const TableSchema& schema, bool when_sure) {
  for (const Column& column : schema.columns) follow_type(context, column.type, when_sure);
}

void follow_unstreamed_types(Context& context, const std::vector<Column>& columns) {
  const auto is_built_in = [](const Column& column) { return column.type.oid < kFirstUserOid; };
  if (std::ranges::all_of(columns, is_built_in)) return;
  std::set<Oid> streamed;
  for (const auto& [oid, table] : context.tables.all()) {
    if (table.left_at != 0) continue;
    for (const Column& column : table.schema.columns) collect_types(column.type, streamed);
  }
  for (const Column& column : columns) follow_type(context, column.type, true, streamed);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
std::string name_of_type(const Context& context, const DataType& type) {
  if (type.kind == TypeKind::kArray && is_users(type.parts.front()))
    return name_of_type(context, type.parts.front()) + "[]";
  const TargetType* known = context.types.find(type.oid);
  return known != nullptr ? known->name.label() : type.name;
}

// The source has dropped that type, or will tell of its new name.
void make_way_among_types(Context& context, const TableName& name) {
  const Oid occupant = context.types.named(name);
  if (occupant == 0) return;
  Target& target = context.target;
  const TableName spare = target.spare_name(name);
  if (target.attempt([&] { target.rename("TYPE", name, spare); })) {
    context.types.erase(occupant);
  } else {
    context.types.edit(occupant).name = spare;
  }
}

std::vector<size_t> places_of_labels(const std::vector<std::string>& old_labels,
                                     const std::vector<std::string>& labels) {
  std::vector<size_t> places;
  size_t next = 0;
  for (size_t index = 0; index < old_labels.size(); ++index) {
    const size_t last = labels.size() - (old_labels.size() - index);
    size_t place = next;
    while (place <= last && labels[place] != old_labels[index]) ++place;
    places.push_back(place <= last ? place : next);
    next = places.back() + 1;
  }
  return places;
}

}  // namespace wal2json::command::postgres
