// The gradient of any one operator, from which a frontend builds that of a
// program.

#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "ferry/core/ops/families.h"
#include "ferry/core/ops/gradient/forms.h"
#include "ferry/core/ops/gradient/pullback.h"
#include "ferry/core/ops/table.h"

namespace ferry::ops {
namespace {

constexpr std::string_view kVjp = "autograd::vjp";
// Each order multiplies the size of the graph, and some differentiable forms
// are right only this far.
constexpr int kMaxOrder = 3;

Arg VectorJacobianProduct(const Call& c, int order);

// Calls the operator in a way that can be differentiated.
Arg CallDifferentiable(const Call& c, const Arg& arguments, int order) {
  Builder& b = c.builder();
  const std::string_view op = c.text("op");
  const std::span<const Arg> all = arguments.items(),
                             names = c.arg("keywords").items();
  if (names.size() > all.size()) return c.Fail("there are too many keywords");
  const std::span<const Arg> args = all.first(all.size() - names.size());
  std::vector<NamedArg> keywords;
  keywords.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i)
    keywords.push_back({std::string(names[i].text()), all[args.size() + i]});
  const Overloads overloads = FindOperator(op);
  for (const Operator* row : overloads.rows) {
    std::vector<Arg> bound;
    if (!row->schema.Bind(args, keywords, bound).empty()) continue;
    const Call call(b, row->schema, bound);
    if (op == kVjp) return VectorJacobianProduct(call, order + 1);
    const std::string_view name =
        absl::StripPrefix(row->schema.names()[0], "aten::");
    if (IsInternal(name) || overloads.in_place ||
        (row->def->infer == nullptr && !gradient::IsDifferentiable(name))) {
      break;
    }
    const Arg form = gradient::DifferentiableForm(name, call);
    return form.is_none() ? b.Apply(op, args, keywords) : form;
  }
  return b.Unsupported("its gradient");
}

Arg VectorJacobianProduct(const Call& c, int order) {
  Builder& b = c.builder();
  if (order > kMaxOrder) return b.Unsupported("a derivative beyond the third");
  // As in PyTorch's kernels, 16-bit floats are rounded once, at the end.
  std::vector<Arg> leaves;
  c.arg("arguments").ForEachLeaf([&](const Arg& leaf) {
    leaves.push_back(leaf.value() ? Arg(b.Result(leaf).Widened()) : leaf);
  });
  std::vector<DType> types;
  c.arg("arguments").ForEachLeaf([&](const Arg& leaf) {
    types.push_back(leaf.value() ? leaf.value()->dtype() : DType::kUnknown);
  });
  const Dims wanted = c.ints("wanted");
  std::vector<Val> inputs;
  for (const int64_t index : wanted) {
    if (index < 0 || index >= std::ssize(leaves))
      return c.Fail("there is no such operand");
    inputs.push_back(b.Result(leaves[index]));
  }
  std::vector<Val> gradients = gradient::Pullback(
      inputs, c.tensors("gradients"), [&](const std::vector<Val>& own) {
        for (size_t i = 0; i < own.size(); ++i) leaves[wanted[i]] = own[i];
        auto next = leaves.begin();
        return CallDifferentiable(
            c,
            c.arg("arguments").MapLeaves([&](const Arg&) { return *next++; }),
            order);
      });
  for (size_t i = 0; i < gradients.size(); ++i)
    gradients[i] = gradients[i].To(types[wanted[i]]);
  return gradients;
}

constexpr OpDef kAutogradOps[] = {
    // The last arguments of `op` have the names in `keywords`. `gradients` are
    // those of its results. `wanted` numbers operands as if the lists among the
    // arguments were flattened, and there is a result for each.
    Composite("autograd::vjp(str op, Any[] arguments, str[] keywords, "
              "Tensor?[] gradients, int[] wanted)",
              "\"aten::mul\", [f32[2,3], f32[3]], [], [f32[2,3]], [0,1]; "
              "\"aten::add\", [f32[2], f32[2], 2], [\"alpha\"], [f32[2]], [1]",
              [](const Call& c) { return VectorJacobianProduct(c, 1); }),
};

}  // namespace

std::span<const OpDef> AutogradOps() { return kAutogradOps; }

}  // namespace ferry::ops
