#include "plugin/plan/shown_key.h"

#include "plugin/plan/plan.h"
#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

constexpr size_t kLongestKeyValue = 200;

Oid output_without_catalog(Oid type) {
  FormData_pg_type row = read_type(type);
  if (row.typtype == TYPTYPE_DOMAIN) row = read_type(getBaseType(type));
  const bool reads_catalog = row.typtype != TYPTYPE_BASE || row.typoutput == F_ARRAY_OUT ||
                             row.oid == ACLITEMOID ||
                             std::string_view(NameStr(row.typname)).starts_with("reg");
  return reads_catalog ? InvalidOid : row.typoutput;
}

const char* text_of_key_value(Datum value, bool is_varlena, FmgrInfo output) {
  if (!OidIsValid(output.fn_oid) ||
      (is_varlena && (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
                      toast_raw_datum_size(value) > kLongestKeyValue))) {
    return "...";
  }
  output.fn_mcxt = CurrentMemoryContext;  // so the plan needs no context of its own
  const char* text = OutputFunctionCall(&output, value);
  return pnstrdup(text, valid_text_length(text));
}

}  // namespace

ShownKey::ShownKey(const Plan& plan, TupleDesc descriptor, ContextArena& arena) {
  const auto key = plan.identity.key.empty() ? plan.identity.primary_key : plan.identity.key;
  const auto is_hashed = [&](ColumnIndex column) {
    return plan.treatments[plan.sources[column]] != Treatment::kSend;
  };
  if (std::ranges::any_of(key, is_hashed)) return;
  parts_ = arena.make_array<Part>(key.size());
  for (size_t index = 0; index < key.size(); ++index) {
    Part& part = parts_[index] = {.place = plan.sources[key[index]], .output = {}};
    const Oid function = output_without_catalog(TupleDescAttr(descriptor, part.place)->atttypid);
    if (OidIsValid(function)) fmgr_info_cxt(function, &part.output, CurrentMemoryContext);
  }
}

bool ShownKey::has_place(int place) const {
  return std::ranges::count(parts_, place, &Part::place) > 0;
}

const char* ShownKey::text_in(HeapTuple tuple, TupleDesc descriptor) const {
  if (tuple == nullptr || parts_.empty()) return nullptr;
  StringInfo names = makeStringInfo();
  StringInfo values = makeStringInfo();
  // Not heap_getattr, which in some minor releases calls a function that earlier ones lack.
  const auto row = temporary_array<Datum>(static_cast<size_t>(descriptor->natts));
  const auto nulls = temporary_array<bool>(row.size());
  heap_deform_tuple(tuple, descriptor, row.data(), nulls.data());
  for (const Part& part : parts_) {
    if (nulls[part.place]) return nullptr;
    const Datum value = row[part.place];
    const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, part.place);
    const char* comma = names->len > 0 ? ", " : "";
    appendStringInfo(names, "%s%s", comma, NameStr(attribute->attname));
    appendStringInfo(values, "%s%s", comma,
                     text_of_key_value(value, attribute->attlen == -1, part.output));
  }
  return psprintf("(%s)=(%s)", names->data, values->data);
}

}  // namespace wal2json
