#include "ferry/core/passes/layouts.h"

#include <algorithm>
#include <utility>

#include "ferry/core/base/lists.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/promotion.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/pin_layouts.h"
#include "ferry/core/passes/result_strides.h"
#include "ferry/core/passes/strides.h"
#include "ferry/core/passes/view_strides.h"

namespace ferry {
namespace {

bool IsTensorArgument(const Arg& arg) {
  return arg.tensor() != nullptr ||
         (arg.value() != nullptr && !arg.value()->type.number);
}

template <typename Visitor>
void ForEachArgumentLeaf(std::span<const Arg> args,
                         std::span<const NamedArg> keywords,
                         const Visitor& visit) {
  for (const Arg& arg : args) arg.ForEachLeaf(visit);
  for (const NamedArg& keyword : keywords) keyword.arg.ForEachLeaf(visit);
}

bool NeverCopies(const Cases& cases) {
  if (cases.kind == Cases::Kind::kBranch)
    return NeverCopies(*cases.yes) && NeverCopies(*cases.no);
  return cases.kind != Cases::Kind::kUnknown && !cases.placement.is_copy;
}

Layout::Rule Always(Placement placement) {
  return [placement = std::move(placement)](
             SizeCase&, std::span<const Placement>) { return placement; };
}

// Makes the layouts of one call's results.
class CallLayouts {
 public:
  explicit CallLayouts(const LayoutCall& call)
      : call_(call), overloads_(ops::FindOperator(call.op)) {
    ForEachArgumentLeaf(call.args, call.keywords, [&](const Arg& leaf) {
      if (IsTensorArgument(leaf)) tensors_.push_back(leaf.value());
    });
    result_.stem = OperatorStem(call.op);
    if (overloads_.in_place && result_.stem.ends_with('_'))
      result_.stem.pop_back();
    Bind();
  }

  LayoutPtr Of(const Value* typed, const Arg& tensor, size_t index) {
    auto layout = std::make_shared<Layout>(tensor);
    if (typed != nullptr && !overloads_.copies) {
      if (LayoutPtr view = AsView(typed, layout, index)) return view;
    }
    ResultStrides result = result_;
    result.type = layout->type;
    if (IsFloat(result.type.dtype)) result.common = result.type.dtype;
    const Node* copy = typed ? typed->DefinedBy("ferry::copy") : nullptr;
    if (copy != nullptr && copy->arg(1).text() == "unknown" &&
        result.rule == ResultStrides::Rule::kUsual)
      result.rule = ResultStrides::Rule::kUnknown;
    layout->operands = call_.operands;
    layout->operands.resize(result.OperandsRead());
    layout->takes_empty_operands = result.takes_empty_operands();
    layout->is_usual = result.rule == ResultStrides::Rule::kUsual;
    layout->is_plain =
        layout->operands.empty() && result.arg("memory_format").is_none() &&
        (layout->is_usual || result.rule == ResultStrides::Rule::kContiguous);
    if (result.type.rank() < 2 && result.rule != ResultStrides::Rule::kSame) {
      layout->fallback = InFormat(result.type.shape);
      layout->fallback->exact = false;
      layout->fallback->anchored = result.rule != ResultStrides::Rule::kUnknown;
    }
    layout->rule = [result = std::move(result)](
                       SizeCase& c, std::span<const Placement> operands) {
      return result.Apply(c, operands);
    };
    return layout;
  }

 private:
  void Bind() {
    std::vector<Arg> bound, promoted;
    for (const ops::Operator* row : overloads_.rows) {
      if (!row->schema.Bind(call_.args, call_.keywords, bound).empty())
        continue;
      for (size_t i = 0; i < bound.size(); ++i) {
        const ops::Parameter& parameter = row->schema.parameters()[i];
        if (parameter.kind == ops::Parameter::Kind::kTensor &&
            parameter.name != "condition" &&
            (bound[i].value() != nullptr || bound[i].is_number()))
          promoted.push_back(bound[i]);
        result_.args.push_back(
            {parameter.name, bound[i].MapLeaves([](const Arg& leaf) -> Arg {
               if (leaf.value() == nullptr) return leaf;
               return leaf.value()->type.number ? Arg("number")
                                                : leaf.value()->dtype();
             })});
      }
      break;
    }
    for (const LayoutPtr& operand : call_.operands)
      result_.operand_types.push_back(operand->type);
    using enum ResultStrides::Rule;
    result_.rule =
        overloads_.copies ? kContiguous : ResultStrides::RuleOf(result_.stem);
    if (IsOneOf(result_.stem, {"max", "min"}) && tensors_.size() > 1)
      result_.rule = kBinary;
    if (result_.stem == "where" && tensors_.size() == 1 && bound.size() == 1)
      result_.rule = kUnknown;
    if (result_.rule == kUnary || result_.rule == kBinary)
      result_.common = ops::CommonType(promoted);
  }

  // Null unless views alone lead from an operand to `typed`.
  LayoutPtr AsView(const Value* typed, const LayoutPtr& layout, size_t index) {
    std::vector<StrideStep> steps;
    // Of operators such as meshgrid, each result has its own operand.
    const auto find_operand = [&](const Value* value) {
      return index < tensors_.size() && tensors_[index] == value
                 ? tensors_.begin() + index
                 : std::ranges::find(tensors_, value);
    };
    auto base = tensors_.end();
    for (const Value* value = typed;; value = value->producer->input()) {
      if (base = find_operand(value); base != tensors_.end()) break;
      // The builder looks through these views.
      base = std::ranges::find_if(tensors_, [&](const Value* tensor) {
        return (tensor->DefinedBy("ferry::as_complex") ||
                tensor->DefinedBy("ferry::bitcast")) &&
               tensor->producer->input() == value;
      });
      if (base != tensors_.end()) {
        steps.push_back(
            {"ferry::bitcast", {}, value->type, 0, (*base)->dtype()});
        break;
      }
      if (value->producer == nullptr || !ops::IsView(*value->producer))
        return nullptr;
      steps.push_back(StrideStep::Of(*value));
      layout->may_copy |= MayCopy(*value->producer);
    }
    std::ranges::reverse(steps);
    const LayoutPtr& operand = call_.operands[base - tensors_.begin()];
    NameSteps(operand->type, typed->type, steps);
    if (steps.empty()) return operand;
    layout->is_view = true;
    layout->operands = {operand};
    layout->rule = [steps = std::move(steps)](
                       SizeCase& c, std::span<const Placement> operands) {
      Placement x = operands[0];
      x.is_copy = false;
      for (const StrideStep& step : steps) x = step.Apply(c, std::move(x));
      return x;
    };
    return layout;
  }

  // Restores what the primitives do not tell about axes of size 1.
  void NameSteps(const Type& from, const Type& to,
                 std::vector<StrideStep>& steps) const {
    const std::string& stem = result_.stem;
    const auto axis = [](int64_t index, int rank) {
      return index < 0 ? index + rank : index;
    };
    const Arg& dim = result_.arg("dim");
    if (stem == "unsqueeze" && dim.AsInt()) {
      steps = {{"aten::unsqueeze", {{}, axis(*dim.AsInt(), to.rank())}, to}};
    } else if (stem == "squeeze") {
      Dims axes = dim.is_none() ? AxisRange(0, from.rank()) : dim.ints();
      for (int64_t& each : axes) each = axis(each, from.rank());
      steps = {{"aten::squeeze", {{}, axes}, to}};
    } else if (IsOneOf(stem, {"_unsafe_view", "flatten", "ravel", "reshape",
                              "reshape_as", "unflatten", "view", "view_as"}) &&
               from.dtype == to.dtype && result_.arg("dtype").is_none()) {
      if (steps.empty() && stem == "flatten") return;
      if (steps.empty() || stem == "ravel")
        steps.push_back({"ferry::view", {{}, {}, false}, to});
      for (StrideStep& step : steps) {
        if (step.op == "ferry::view") step.op = "aten::view";
      }
    } else if (stem != "contiguous") {
      for (StrideStep& step : steps) {
        if (step.op == "ferry::contiguous" && !IsComplex(to.dtype))
          step.op = "aten::to";
      }
    }
  }

  const LayoutCall& call_;
  ops::Overloads overloads_;
  std::vector<const Value*> tensors_;
  ResultStrides result_;
};

}  // namespace

Layout::Layout(Arg meaning)
    : tensor(std::move(meaning)),
      type(tensor.value() ? tensor.value()->type : Type::Of(*tensor.tensor())) {
}

// A chain of operands can be too long for recursion.
Layout::~Layout() {
  while (!operands.empty()) {
    const LayoutPtr operand = std::move(operands.back());
    operands.pop_back();
    if (operand.use_count() > 1) continue;
    for (LayoutPtr& next : std::exchange(operand->operands, {}))
      operands.push_back(std::move(next));
  }
}

const Cases& Layout::cases(const ShapeEnv& sizes) {
  for (std::vector<Layout*> pending = {this}; !pending.empty();) {
    Layout& next = *pending.back();
    const size_t count = pending.size();
    for (const LayoutPtr& operand : next.operands) {
      if (operand->cases_ == nullptr) pending.push_back(operand.get());
    }
    if (pending.size() > count) continue;
    if (next.cases_ == nullptr) next.Resolve(sizes);
    pending.pop_back();
  }
  return *cases_;
}

void Layout::Resolve(const ShapeEnv& sizes) {
  Shape filled = type.shape;
  for (const LayoutPtr& operand : operands) {
    if (!takes_empty_operands) filled = Joined(filled, operand->type.shape);
  }
  const auto compute = [&](SizeCase& c) {
    std::vector<Placement> given;
    for (const LayoutPtr& operand : operands) {
      const Shape& shape = operand->type.shape;
      // A vector has no say in the order of two axes.
      const bool ignored =
          (!is_view && shape.size() < 2 && type.rank() > 1 &&
           operand->cases_->kind == Cases::Kind::kUnknown) ||
          (takes_empty_operands &&
           (operand->cases_->kind != Cases::Kind::kKnown ||
            operand->cases_->placement.strides != InFormat(shape).strides) &&
           std::ranges::any_of(
               shape, [&](const Expr& size) { return c.Holds(Eq(size, 0)); }));
      given.push_back(ignored ? InFormat(shape) : operand->Pick(c));
    }
    Placement placement = rule(c, given);
    return fallback && c.Recover() ? *fallback : placement;
  };
  if (Product(type.shape) == 0) {
    cases_ = Cases::Known(InFormat(type.shape));
  } else {
    cases_ = rule ? ByCases(sizes, filled, compute) : Cases::Unknown();
  }
  if (is_view && operands[0]->type.dtype == type.dtype &&
      (!may_copy || NeverCopies(*cases_))) {
    storage_ = operands[0]->storage_ ? operands[0]->storage_ : operands[0];
  }
  operands.clear();
  rule = nullptr;
}

std::vector<LayoutPtr> LayoutsOfResults(const LayoutCall& call,
                                        const Arg& result, const Arg& actual) {
  const auto items = [](const Arg& arg) {
    return arg.is_list() ? arg.items() : std::span(&arg, 1);
  };
  const std::span<const Arg> typed = items(result),
                             tensors =
                                 items(actual.is_none() ? result : actual);
  std::vector<LayoutPtr> layouts(tensors.size());
  if (std::ranges::none_of(tensors, IsTensorArgument)) return layouts;
  CallLayouts maker(call);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!IsTensorArgument(tensors[i])) continue;
    layouts[i] =
        maker.Of(i < typed.size() ? typed[i].value() : nullptr, tensors[i], i);
  }
  return layouts;
}

std::optional<bool> FixedFormat(const ShapeEnv& sizes, Layout& layout) {
  // The sizes may be those of a region, so no question can be asked of them.
  const Cases& cases = layout.cases(sizes);
  const Placement& x = cases.placement;
  if (cases.kind != Cases::Kind::kKnown || !x.exact || !x.anchored ||
      x.offset != 0)
    return std::nullopt;
  for (const bool last : {false, true}) {
    if (std::ranges::equal(x.strides, InFormat(x.shape, last).strides,
                           [&](const Expr& a, const Expr& b) {
                             return sizes.Proves(Eq(a, b));
                           }))
      return last;
  }
  return std::nullopt;
}

LayoutPtr LayoutInFormat(const Arg& tensor, std::optional<bool> channels_last) {
  if (!channels_last || !IsTensorArgument(tensor)) return nullptr;
  auto layout = std::make_shared<Layout>(tensor);
  layout->rule = Always(InFormat(layout->type.shape, *channels_last));
  return layout;
}

LayoutPtr Layouts::Of(const Value* value, const Arg& meaning) {
  const auto found = layouts_.find(value);
  if (found != layouts_.end()) return found->second;
  auto layout = std::make_shared<Layout>(meaning);
  const Shape& shape = layout->type.shape;
  if (const HostTensor* weight = value ? value->constant() : nullptr) {
    layout->rule = Always({shape, ShapeOf(weight->strides()), 0, false});
  } else if (graph_ != nullptr &&
             std::ranges::any_of(graph_->params, [&](const auto& input) {
               return input.get() == value;
             })) {
    layout->rule = Always(InFormat(shape));
    layout->is_plain = true;
  }
  if (value != nullptr && layout->rule) layouts_[value] = layout;
  return layout;
}

std::vector<LayoutPtr> Layouts::OfOperands(const Node& node,
                                           std::span<const Arg> args,
                                           std::span<const NamedArg> keywords) {
  std::vector<const Value*> sources;
  ForEachArgumentLeaf(node.args, node.attrs, [&](const Arg& leaf) {
    sources.push_back(leaf.value());
  });
  std::vector<LayoutPtr> layouts;
  size_t next = 0;
  ForEachArgumentLeaf(args, keywords, [&](const Arg& leaf) {
    const Value* source = next < sources.size() ? sources[next++] : nullptr;
    if (IsTensorArgument(leaf)) layouts.push_back(Of(source, leaf));
  });
  return layouts;
}

void Layouts::Set(const Value* value, LayoutPtr layout) {
  if (layout == nullptr) {
    layouts_.erase(value);
  } else {
    layouts_[value] = std::move(layout);
  }
}

void Layouts::SetResults(const Node& node, std::span<const LayoutPtr> layouts) {
  for (size_t i = 0; i < node.outputs.size(); ++i)
    Set(node.output(i), i < layouts.size() ? layouts[i] : nullptr);
  const Value* self = SelfOf(node).value();
  if (self != nullptr && !layouts.empty() &&
      ops::FindOperator(node.op).in_place)
    Set(self, layouts[0]);
}

void Layouts::Record(const Node& node, const Arg& meaning) {
  const Value* value = node.input();
  if (value == nullptr || !IsTensorArgument(meaning)) return;
  const LayoutPtr computed = Of(value, meaning);
  if (computed->is_view) return;
  auto layout = std::make_shared<Layout>(meaning);
  std::optional<Placement> recorded = RecordedPlacement(node, layout->type);
  if (value->producer == nullptr || value->constant() != nullptr) {
    if (recorded) layout->rule = Always(*recorded);
  } else if (!recorded) {
    return;
  } else {
    // The record may be another device's, and is for typical sizes only.
    const bool overrules =
        computed->is_usual &&
        recorded->strides != InFormat(recorded->shape).strides;
    recorded->exact &= StaticDims(recorded->shape) == node.arg(1).ints();
    layout->fallback = std::move(recorded);
    layout->is_plain = computed->is_plain && !overrules;
    layout->operands = {computed};
    layout->rule = [overrules](SizeCase& c, std::span<const Placement> given) {
      if (overrules) c.GiveUp();
      return given[0];
    };
  }
  layouts_[value] = std::move(layout);
}

}  // namespace ferry
