#include "plugin/values/text_forms.h"

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"
#include "plugin/values/array_reader.h"
#include "plugin/values/time_zone.h"
#include "wal2json/json/escape.h"
#include "wal2json/json/short_text.h"
#include "wal2json/text.h"
#include "wal2json/values/datetime.h"
#include "wal2json/values/jsonb.h"
#include "wal2json/values/literal_quoting.h"

extern "C" {
#include "utils/bytea.h"
#include "utils/float.h"
}

namespace wal2json {
namespace {

// Text that is already somewhere in memory, which `Source` finds.
template <typename Source>
class ViewedText : public TextForm {
 public:
  void put_text(Buffer& out, Value value) const final {
    const std::string_view text = view(value);
    char* start = out.reserve(kShortText);
    if (copy_if_short_and_plain(start, text)) {
      out.advance_to(start + text.size());
    } else {
      out.put(up_to_nul(text));
    }
  }

  void write(Buffer& out, Value value) const final { put_string(out, view(value)); }

 private:
  std::string_view view(Value value) const {
    return static_cast<const Source*>(this)->text_of(value);
  }
};

struct StoredText final : ViewedText<StoredText> {
  static std::string_view text_of(Value value) { return bytes_of(value); }
};

struct NameText final : ViewedText<NameText> {
  static std::string_view text_of(Value value) { return DatumGetName(value)->data; }
};

class EnumText final : public ViewedText<EnumText> {
 public:
  explicit EnumText(EnumLabels& labels) : labels_(labels) {}
  std::string_view text_of(Value value) const { return labels_.label_of(DatumGetObjectId(value)); }

 private:
  EnumLabels& labels_;
};

class ServerText final : public ViewedText<ServerText> {
 public:
  ServerText(Oid function, MemoryContext context, FixedSettings& settings) : settings_(settings) {
    fmgr_info_cxt(function, &function_, context);
  }

  std::string_view text_of(Value value) const {
    const char* text = nullptr;
    settings_.apply_to([&] { text = OutputFunctionCall(&function_, value); });
    return text;
  }

 private:
  mutable FmgrInfo function_;  // the function keeps its own cache here
  FixedSettings& settings_;
};

// Text that is put together in the scratch buffer, and escaped from there.
class BuiltText : public TextForm {
 public:
  explicit BuiltText(Buffer& scratch) : scratch_(scratch) {}

  void write(Buffer& out, Value value) const override {
    scratch_.clear();
    put_text(scratch_, value);
    put_string(out, scratch_.view());
  }

 protected:
  Buffer& scratch_;
};

// Before 15 the server gives a byte above 127 as it is, which is not valid text.
class CharText final : public BuiltText {
 public:
  using BuiltText::BuiltText;

  void put_text(Buffer& out, Value value) const override {
    const uint8 byte = DatumGetUInt8(value);
    if (IS_HIGHBIT_SET(byte)) {
      out.put('\\');
      for (const int shift : {6, 3, 0}) out.put(static_cast<char>('0' + (byte >> shift & 7)));
    } else if (byte != 0) {
      out.put(static_cast<char>(byte));
    }
  }
};

class JsonbText final : public BuiltText {
 public:
  using BuiltText::BuiltText;

  void put_text(Buffer& out, Value value) const override {
    if (!put_jsonb(out, bytes_of(value))) out.put(OidOutputFunctionCall(F_JSONB_OUT, value));
  }

  void write(Buffer& out, Value value) const override {
    if (!put_jsonb_as_string(out, bytes_of(value), scratch_)) BuiltText::write(out, value);
  }
};

class ArrayText final : public BuiltText {
 public:
  ArrayText(Buffer& scratch, const TextForm& element, ElementStorage storage)
      : BuiltText(scratch), element_(element), storage_(storage) {}

  void put_text(Buffer& out, Value value) const override {
    check_stack_depth();  // through domains, arrays nest without limit
    ArrayReader array(value, storage_);
    if (!array.counts_from_one()) put_bounds(out, array);
    array.put(out, {'{', '}', "NULL"}, [&](Value item) {
      const size_t start = out.size();
      element_.put_text(out, item);
      quote_array_element(out, start);
    });
  }

 private:
  static void put_bounds(Buffer& out, const ArrayReader& array) {
    for (size_t dimension = 0; dimension < array.lengths().size(); ++dimension) {
      const int lower = array.lower_bounds()[dimension];
      out.put('[');
      put_integer(out, lower);
      out.put(':');
      put_integer(out, lower + array.lengths()[dimension] - 1);
      out.put(']');
    }
    out.put('=');
  }

  const TextForm& element_;
  ElementStorage storage_;
};

class CompositeText final : public BuiltText {
 public:
  CompositeText(Buffer& scratch, TupleDesc descriptor, std::span<const TextForm*> fields)
      : BuiltText(scratch), descriptor_(descriptor), fields_(fields) {}

  void put_text(Buffer& out, Value value) const override {
    out.put('(');
    for_each_field(value, descriptor_, [&](size_t index, std::optional<Value> field) {
      if (field) {
        const size_t start = out.size();
        fields_[index]->put_text(out, *field);
        quote_record_field(out, start);
      }
      out.put(',');
    });
    out.close_list(')');
  }

 private:
  TupleDesc descriptor_;
  std::span<const TextForm*> fields_;
};

class RangeText final : public BuiltText {
 public:
  RangeText(Buffer& scratch, Oid type, const TextForm& bound)
      : BuiltText(scratch), type_(type), bound_(bound) {}

  void put_text(Buffer& out, Value value) const override {
    check_stack_depth();
    RangeBound lower;
    RangeBound upper;
    bool is_empty = false;
    range_deserialize(type(), DatumGetRangeTypeP(value), &lower, &upper, &is_empty);
    if (is_empty) return out.put("empty");
    out.put(lower.inclusive ? '[' : '(');
    put_bound(out, lower);
    out.put(',');
    put_bound(out, upper);
    out.put(upper.inclusive ? ']' : ')');
  }

  TypeCacheEntry* type() const { return lookup_type_cache(type_, TYPECACHE_RANGE_INFO); }

 private:
  void put_bound(Buffer& out, const RangeBound& bound) const {
    if (bound.infinite) return;
    const size_t start = out.size();
    bound_.put_text(out, bound.val);
    quote_range_bound(out, start);
  }

  Oid type_;
  const TextForm& bound_;
};

class MultirangeText final : public BuiltText {
 public:
  MultirangeText(Buffer& scratch, const RangeText& range) : BuiltText(scratch), range_(range) {}

  void put_text(Buffer& out, Value value) const override {
    out.put('{');
    for (const RangeType* range : ranges_in(value, range_.type())) {
      range_.put_text(out, PointerGetDatum(range));
      out.put(',');
    }
    out.close_list('}');
  }

 private:
  const RangeText& range_;
};

class AmountText final : public BuiltText {
 public:
  AmountText(Buffer& scratch, int scale) : BuiltText(scratch), scale_(scale) {}

  void put_text(Buffer& out, Value value) const override {
    put_amount(out, DatumGetInt64(value), scale_);
  }

 private:
  int scale_;
};

struct ByteaText final : TextForm {
  void put_text(Buffer& out, Value value) const override {
    out.put("\\x");
    put_bare_hex(out, value);
  }

  void write(Buffer& out, Value value) const override {
    out.put(R"("\\x)");
    put_bare_hex(out, value);
    out.put('"');
  }
};

class LocalTimeText final : public TextForm {
 public:
  explicit LocalTimeText(FixedSettings& settings) : settings_(settings) {}

  void put_text(Buffer& out, Value value) const override {
    writer_.put(out, DatumGetTimestampTz(value), settings_.time_zone());
  }

  void write(Buffer& out, Value value) const override {
    out.put('"');
    put_text(out, value);
    out.put('"');
  }

 private:
  mutable LocalTimeWriter writer_;
  FixedSettings& settings_;
};

void put_bool_letter(Buffer& out, Value value) {
  out.put(DatumGetBool(value) ? 't' : 'f');
}

void put_stored_uuid(Buffer& out, Value value) {
  put_uuid(out, DatumGetPointer(value));
}

void put_stored_lsn(Buffer& out, Value value) {
  put_lsn(out, DatumGetUInt64(value));
}

void put_stored_time(Buffer& out, Value value) {
  put_time(out, DatumGetInt64(value));
}

void put_plain_money(Buffer& out, Value value) {
  put_money(out, DatumGetInt64(value));
}

void put_iso_timestamp(Buffer& out, Value value) {
  put_timestamp(out, DatumGetTimestamp(value), TimeStyle::kIso);
}

void put_iso_date(Buffer& out, Value value) {
  put_date(out, DatumGetInt32(value));
}

constexpr StoredText kStoredText;
constexpr NameText kNameText;
constexpr ByteaText kByteaText;

// Null where the type has no such form, or the consumer's settings ask for another.
const TextForm* stateless_form(Oid type) {
  const bool shortest = extra_float_digits > 0;
  const bool iso = DateStyle == USE_ISO_DATES;
  switch (type) {
    case BOOLOID: return &kPlainText<put_bool_letter>;
    case INT2OID: return &kPlainText<put_int2>;
    case INT4OID: return &kPlainText<put_int4>;
    case INT8OID: return &kPlainText<put_int8>;
    case OIDOID: return &kPlainText<put_oid>;
    case NUMERICOID: return &kPlainText<put_stored_numeric>;
    case FLOAT4OID: return shortest ? &kPlainText<put_float4> : nullptr;
    case FLOAT8OID: return shortest ? &kPlainText<put_float8> : nullptr;
    case UUIDOID: return &kPlainText<put_stored_uuid>;
    case LSNOID: return &kPlainText<put_stored_lsn>;
    case TIMEOID: return &kPlainText<put_stored_time>;
    case DATEOID: return iso ? &kPlainText<put_iso_date> : nullptr;
    case TIMESTAMPOID: return iso ? &kPlainText<put_iso_timestamp> : nullptr;
    case BYTEAOID: return bytea_output == BYTEA_OUTPUT_HEX ? &kByteaText : nullptr;
    case CASHOID: return strcmp(locale_monetary, "C") == 0 ? &kPlainText<put_plain_money> : nullptr;
    case NAMEOID: return &kNameText;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case JSONOID: return &kStoredText;
    default: return nullptr;
  }
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): the server's stack check bounds it
const TextForm& TextForms::fastest(Oid type) {
  const TextForm* form = direct(type);
  return form != nullptr ? *form : by_server(type);
}

const TextForm& TextForms::by_server(Oid type) {
  dependencies_.on_functions_of(type);
  return arena_.make<ServerText>(read_type(type).typoutput, arena_.context(),
                                 environment_.settings);
}

const TextForm* TextForms::direct(Oid type) {
  check_stack_depth();
  type = getBaseType(type);
  if (const auto scale = type == CASHOID ? environment_.currency.unusual_scale() : std::nullopt) {
    return &arena_.make<AmountText>(environment_.scratch, *scale);
  }
  if (const TextForm* form = stateless_form(type)) return form;
  if (type == TIMESTAMPTZOID && DateStyle == USE_ISO_DATES) {
    return &arena_.make<LocalTimeText>(environment_.settings);
  }
  if (type == CHAROID) return &arena_.make<CharText>(environment_.scratch);
  if (type == JSONBOID) return &arena_.make<JsonbText>(environment_.scratch);

  const FormData_pg_type row = read_type(type);
  if (row.typtype == TYPTYPE_ENUM) {
    dependencies_.on_any_row_of(ENUMOID);
    return &arena_.make<EnumText>(environment_.enum_labels);
  }
  if (row.typtype == TYPTYPE_COMPOSITE) {
    return composites_.find_or_make(type, [this](TupleDesc fields) { return composite(fields); });
  }
  const bool is_array = row.typoutput == F_ARRAY_OUT && OidIsValid(row.typelem);
  return is_array ? direct_array(row.typelem) : direct_range(type);
}

// Only where the server's function would print money wrongly.
const TextForm* TextForms::direct_range(Oid type) {
  const Oid range = type_is_range(type) ? type : range_of_multirange(type);
  if (!OidIsValid(range) || !environment_.currency.affects(range)) return nullptr;
  const auto& form = arena_.make<RangeText>(scratch(), range, fastest(get_range_subtype(range)));
  if (type == range) return &form;
  return &arena_.make<MultirangeText>(scratch(), form);
}

const TextForm* TextForms::direct_array(Oid element) {
  const TextForm* form = direct(element);
  if (form == nullptr) return nullptr;
  return &arena_.make<ArrayText>(environment_.scratch, *form, ElementStorage(read_type(element)));
}

const TextForm* TextForms::composite(TupleDesc descriptor) {
  const auto fields = arena_.make_array<const TextForm*>(static_cast<size_t>(descriptor->natts));
  for (size_t index = 0; index < fields.size(); ++index) {
    const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, static_cast<int>(index));
    if (!attribute->attisdropped) fields[index] = &fastest(attribute->atttypid);
  }
  return &arena_.make<CompositeText>(environment_.scratch, descriptor, fields);
}
// NOLINTEND(misc-no-recursion)

}  // namespace wal2json
