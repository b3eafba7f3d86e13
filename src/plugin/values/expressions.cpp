#include "plugin/values/expressions.h"

#include "plugin/server/versions.h"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace wal2json {
namespace {

// The server prints a constant with its type's output function. So one whose text differs in rows
// is replaced by that text, as a literal that has no type yet.
class MoneyRewriter {
 public:
  explicit MoneyRewriter(WriterEnvironment& environment) : environment_(environment) {}

  Node* respell(Node* tree) {
    if (!IsA(tree, PartitionBoundSpec)) return in_expression(tree, this);
    const PartitionBoundSpec* bound = castNode(PartitionBoundSpec, tree);
    for (List* values : {bound->listdatums, bound->lowerdatums, bound->upperdatums}) {
      for (int index = 0; index < list_length(values); ++index) {
        in_bound(list_nth_cell(values, index)->ptr_value);
      }
    }
    return tree;
  }

  bool has_changed() const { return has_changed_; }

 private:
  static Node* in_expression(Node* node, void* self) {
    if (node == nullptr || !IsA(node, Const)) return map_children(node, in_expression, self);
    Const* literal = static_cast<MoneyRewriter*>(self)->literal_for(*castNode(Const, node));
    if (literal == nullptr) return node;
    CoerceViaIO* cast = makeNode(CoerceViaIO);
    cast->arg = &literal->xpr;
    cast->resulttype = castNode(Const, node)->consttype;
    cast->coerceformat = COERCE_EXPLICIT_CAST;
    return reinterpret_cast<Node*>(cast);
  }

  // A bound's values are printed with no cast. MINVALUE and MAXVALUE have no constant.
  void in_bound(void* value) {
    if (IsA(value, PartitionRangeDatum)) value = castNode(PartitionRangeDatum, value)->value;
    auto* constant = static_cast<Const*>(value);
    if (constant == nullptr) return;
    if (const Const* literal = literal_for(*constant)) *constant = *literal;
  }

  // Null if the server's text is right.
  Const* literal_for(const Const& constant) {
    if (constant.constisnull || !environment_.currency.affects(constant.consttype)) return nullptr;
    ContextArena arena(CurrentMemoryContext);
    Dependencies unwatched;
    TextForms forms(environment_, arena, unwatched);
    const char* in_rows = text_of(constant, forms.fastest(constant.consttype));
    if (strcmp(in_rows, text_of(constant, forms.by_server(constant.consttype))) == 0)
      return nullptr;
    has_changed_ = true;
    constexpr int kEndsAtNul = -2;
    return makeConst(UNKNOWNOID, -1, InvalidOid, kEndsAtNul, CStringGetDatum(in_rows), false,
                     false);
  }

  const char* text_of(const Const& constant, const TextForm& form) const {
    Buffer& text = environment_.scratch;
    text.clear();
    form.put_text(text, constant.constvalue);
    return pnstrdup(text.data(), text.size());
  }

  WriterEnvironment& environment_;
  bool has_changed_ = false;
};

}  // namespace

Node* with_true_amounts(Node* tree, WriterEnvironment& environment) {
  return MoneyRewriter(environment).respell(tree);
}

const char* print_expression(const char* tree, WriterEnvironment& environment) {
  MoneyRewriter respeller(environment);
  const Node* respelled = respeller.respell(static_cast<Node*>(stringToNode(tree)));
  if (respeller.has_changed()) tree = nodeToString(respelled);
  return TextDatumGetCString(
      DirectFunctionCall2(pg_get_expr, CStringGetTextDatum(tree), ObjectIdGetDatum(InvalidOid)));
}

}  // namespace wal2json
