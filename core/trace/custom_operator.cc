#include "ferry/core/trace/custom_operator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/trace/context.h"

namespace ferry {
namespace {

bool IsTensor(const trace::TracedPtr& traced) {
  return traced == nullptr || !traced->status.ok() || traced->lazy != nullptr ||
         traced->example.tensor() != nullptr ||
         (traced->example.is_none() && traced->type() != nullptr &&
          !traced->type()->number);
}

}  // namespace

Operand OperatorCall::operand(const Key& key) const {
  if (key.position >= 0 && key.position < std::ssize(args_))
    return args_[key.position];
  const auto found = std::ranges::find(keywords_, key.name, &Keyword::name);
  return found == keywords_.end() ? Operand() : found->value;
}

Tensor OperatorCall::WrongKind(const Key& key, std::string_view wanted,
                               Here here) const {
  return Fail(absl::StrCat(op_, ": the argument ",
                           key.name.empty() ? absl::StrCat(key.position)
                                            : std::string(key.name),
                           " is not ", wanted),
              here);
}

Tensor OperatorCall::tensor(const Key& key, Here here) const {
  const trace::TracedPtr traced = operand(key).traced();
  return IsTensor(traced) ? Tensor(traced) : WrongKind(key, "a tensor", here);
}

Tensors OperatorCall::tensors(const Key& key, Here here) const {
  const trace::TracedPtr traced = operand(key).traced();
  if (traced != nullptr && traced->items &&
      std::ranges::all_of(*traced->items, IsTensor))
    return trace::TensorsOf(*traced->items);
  return {WrongKind(key, "a list of tensors", here)};
}

SymInt OperatorCall::size(const Key& key, Here here) const {
  const trace::TracedPtr traced = operand(key).traced();
  const bool fits =
      traced != nullptr && (traced->example.kind() == Arg::Kind::kInt ||
                            traced->symbol.kind() == Arg::Kind::kInt);
  return SymInt(fits ? traced : WrongKind(key, "an integer", here).traced());
}

double OperatorCall::number(const Key& key, Here here) const {
  const trace::TracedPtr traced = operand(key).traced();
  if (traced != nullptr && traced->example.AsDouble())
    return *traced->example.AsDouble();
  WrongKind(key, "a number that is known at export", here);
  return 0;
}

std::string OperatorCall::text(const Key& key, Here here) const {
  const trace::TracedPtr traced = operand(key).traced();
  if (traced != nullptr && traced->example.kind() == Arg::Kind::kString)
    return std::string(traced->example.text());
  WrongKind(key, "a string", here);
  return "";
}

Tensors OperatorCall::builtin(Here here) const {
  return builtin_ ? builtin_()
                  : Tensors{Fail(op_ + " has no other definition", here)};
}

Tensors CustomOperator::operator()(const std::vector<Operand>& args,
                                   const std::vector<Keyword>& keywords,
                                   Here here) const {
  const trace::TracedPtr results = trace::Invoke(
      name, args, keywords, here, [&]() -> absl::StatusOr<trace::TracedValues> {
        trace::TracedValues traced_values =
            trace::TracedValuesOf(compute(OperatorCall(name, args, keywords)));
        FERRY_RETURN_IF_ERROR(trace::StatusOf(traced_values));
        return traced_values;
      });
  return trace::ResultsIn(results);
}

Tensors OnnxOp(std::string_view op, const Tensors& inputs, const Tensors& like,
               const std::vector<Keyword>& attributes, Here here) {
  const bool has_domain = op.find("::") != std::string_view::npos;
  return trace::ResultsIn(
      trace::Invoke(absl::StrCat(kVerbatimPrefix, has_domain ? "" : "::", op),
                    {inputs, like}, attributes, here));
}

}  // namespace ferry
