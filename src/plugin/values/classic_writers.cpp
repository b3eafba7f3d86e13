#include "plugin/values/classic_writers.h"

#include "plugin/values/numbers.h"

extern "C" {
#include "utils/float.h"
}

namespace wal2json {
namespace {

class RoundedFloat final : public ValueWriter {
 public:
  explicit RoundedFloat(const TextForm& form) : form_(form) {}

  void write(Buffer& out, Value value) const override {
    const size_t start = out.size();
    form_.put_text(out, value);
    replace_if_not_finite(out, start, NonFinite::kNull);
  }

 private:
  const TextForm& form_;
};

}  // namespace

const ValueWriter& classic_writer(Oid type, const Options& options, TextForms& forms,
                                  Arena& arena) {
  if (type == BOOLOID) return kUnquoted<put_json_bool>;
  if (type == BYTEAOID) return kPlainText<put_bare_hex>;
  if (options.numeric_data_types_as_string) return forms.fastest(type);
  if (type == OIDOID) return kUnquoted<put_oid>;
  if ((type == FLOAT4OID || type == FLOAT8OID) && extra_float_digits <= 0) {
    return arena.make<RoundedFloat>(forms.by_server(type));
  }
  const ValueWriter* number = number_writer<NonFinite::kNull>(type);
  return number != nullptr ? *number : forms.fastest(type);
}

}  // namespace wal2json
