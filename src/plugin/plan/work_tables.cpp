#include "plugin/plan/work_tables.h"

#include "plugin/server/catalog.h"

extern "C" {
#include "commands/extension.h"
}

namespace wal2json {
namespace {

// Each is named by a prefix and the OID of the table that is being rebuilt.
struct WorkTableKind {
  const char* extension;
  std::string_view schema;  // empty for that of the table
  std::string_view prefix;
};

constexpr auto kWorkTableKinds = std::to_array<WorkTableKind>({
    {"pg_repack", "repack", "table_"},
    {"pg_repack", "repack", "log_"},
    {"pg_squeeze", "", "tmp_"},
});

Oid oid_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return InvalidOid;
  Oid oid = InvalidOid;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data() + prefix.size(), end, oid).ptr == end ? oid : InvalidOid;
}

bool lies_in(Oid table, std::string_view schema) {
  const auto row = read_class(table);
  const char* own = row && can_be_decoded(*row) ? get_namespace_name(row->relnamespace) : nullptr;
  return own != nullptr && own == schema;
}

}  // namespace

// A user's table that merely has such a name must not be lost, so the extension has to be there.
bool is_work_table(const TableName& name) {
  return std::ranges::any_of(kWorkTableKinds, [&](const WorkTableKind& kind) {
    const Oid rebuilt = oid_after(kind.prefix, name.table);
    return OidIsValid(rebuilt) &&
           (kind.schema.empty() ? lies_in(rebuilt, name.schema) : kind.schema == name.schema) &&
           OidIsValid(get_extension_oid(kind.extension, true));
  });
}

}  // namespace wal2json
