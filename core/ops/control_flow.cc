#include "ferry/core/ops/control_flow.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "ferry/shapes/atoms.h"
#include "ferry/shapes/parse.h"

namespace ferry::ops {
namespace {

// Each level of nested loops can double how often the innermost body is built.
// Every such build makes a new size, so this bounds them.
constexpr size_t kMaxNewSizes = 10'000;

// Sends the builder's nodes to a region while it lives.
class RegionScope {
 public:
  RegionScope(Builder& builder, Block& region)
      : builder_(builder),
        outer_(builder.SwitchTo(&region)),
        before_(builder.sizes()),
        location_(builder.location()),
        old_assumptions_(builder.program().assumptions.size()) {}
  RegionScope(const RegionScope&) = delete;
  RegionScope& operator=(const RegionScope&) = delete;
  ~RegionScope() {
    builder_.SwitchTo(outer_);
    const std::vector<Condition> learned = Learned();
    builder_.sizes().ForgetSince(before_);
    builder_.set_location(location_);
    // Nothing else would declare the answers that the region took from the
    // guards or from the example.
    for (const Condition& cond : learned) builder_.AssumeIfGuarded(cond);
    const std::vector<Assumption>& taken = builder_.program().assumptions;
    for (size_t i = old_assumptions_; i < taken.size(); ++i) {
      const std::optional<Condition> cond = ParseCond(taken[i].text);
      if (cond && IsAboutInputs(*cond)) builder_.sizes().Assume(*cond);
    }
  }

  // Takes `cond` as true within the region.
  void Enter(const Condition& cond) {
    builder_.sizes().Assume(cond);
    entry_ = cond;
  }

  // Appends a result, and gives its type as seen from outside: a size that
  // exists only in the region is invalid there.
  Type Return(const Arg& result) const {
    const Val value = builder_.ValueOf(result);
    builder_.block().results.push_back(value.value());
    Type type = value.type();
    for (Expr& size : type.shape) {
      size = Substitute(builder_.Simplify(size), [&](const std::string& name) {
        return before_.Find(name) ? std::nullopt
                                  : std::optional(Expr::Invalid());
      });
    }
    return type;
  }

 private:
  bool IsAboutInputs(const Condition& cond) const {
    return std::ranges::all_of(cond.Symbols(), [&](const std::string& name) {
      const SymbolInfo* info = before_.Find(name);
      return info != nullptr && !info->data_dependent;
    });
  }

  // What the region's nodes assumed about the inputs, if guards could prove it.
  std::vector<Condition> Learned() const {
    if (builder_.program().guards.empty()) return {};
    const ShapeEnv& now = builder_.sizes();
    std::vector<Condition> learned = now.facts();
    for (const SymbolInfo& old : before_.symbols()) {
      const SymbolInfo& info = *now.Find(old.name);
      const Expr size = Expr::Symbol(old.name);
      if (info.replacement) learned.push_back(Eq(size, *info.replacement));
      if (info.range.min > old.range.min)
        learned.push_back(Ge(size, info.range.min));
      if (info.range.max < old.range.max)
        learned.push_back(Le(size, info.range.max));
    }
    ShapeEnv entered = before_;
    entered.Assume(entry_);
    std::erase_if(learned, [&](const Condition& cond) {
      return !IsAboutInputs(cond) || entered.Proves(cond);
    });
    return learned;
  }

  Builder& builder_;
  Block* outer_;
  ShapeEnv before_;
  LocationPtr location_;
  size_t old_assumptions_;
  Condition entry_;
};

// Makes the sizes of `type` invalid where `other` may differ. Returns whether
// any changed.
bool Loosen(Builder& builder, Type& type, const Type& other) {
  if (type.dtype != other.dtype || type.rank() != other.rank()) {
    builder.Unsupported("control flow that gives " + type.ToString() +
                        " on one path and " + other.ToString() + " on another");
    return false;
  }
  bool changed = false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Expr &size = type.shape[axis], &again = other.shape[axis];
    if (!size.valid() || (again.valid() && builder.Knows(Eq(size, again))))
      continue;
    type.shape[axis] = Expr::Invalid();
    changed = true;
  }
  return changed;
}

Type WithNewSizes(Builder& builder, Type type) {
  for (Expr& size : type.shape) {
    if (!size.valid()) size = builder.NewSize("varying");
  }
  return type;
}

Val AsFlag(Builder& builder, const Arg& condition) {
  return builder.ValueOf(condition).View({}).To(DType::kBool);
}

std::vector<Arg> Finish(Builder& builder, std::string_view op,
                        std::vector<Arg> args, std::vector<Block> regions,
                        const std::vector<Type>& types) {
  Node* node =
      builder.block().Append(op, std::move(args), {}, builder.location());
  node->regions = std::move(regions);
  std::vector<Arg> outputs;
  outputs.reserve(types.size());
  for (const Type& type : types)
    outputs.emplace_back(node->AddOutput(WithNewSizes(builder, type)));
  return outputs;
}

}  // namespace

std::vector<Arg> If(Builder& builder, const Arg& condition,
                    const RegionBody& then, const RegionBody& otherwise) {
  const bool on_sizes =
      condition.is_number() && condition.kind() != Arg::Kind::kFloat;
  if (on_sizes && builder.Knows(condition.cond())) return then({});
  if (on_sizes && builder.Knows(!condition.cond())) return otherwise({});
  const Val flag = AsFlag(builder, condition);
  std::vector<Block> regions(2);
  std::vector<Type> types[2];
  for (const int i : {0, 1}) {
    RegionScope scope(builder, regions[i]);
    if (on_sizes) scope.Enter(i == 0 ? condition.cond() : !condition.cond());
    for (const Arg& result : (i == 0 ? then : otherwise)({}))
      types[i].push_back(scope.Return(result));
  }
  if (!builder.Check(types[0].size() == types[1].size(),
                     "the branches give different numbers of results")) {
    return {};
  }
  for (size_t i = 0; i < types[0].size(); ++i)
    Loosen(builder, types[0][i], types[1][i]);
  return Finish(builder, kIfOp, {flag}, std::move(regions), types[0]);
}

std::vector<Arg> Loop(Builder& builder, const Arg& trips, const Arg& condition,
                      const std::vector<Arg>& initial, const RegionBody& body,
                      const Dims& lists) {
  std::vector<Arg> args = {
      trips.is_none() ? trips : Arg(builder.Tensor(trips, DType::kI64)),
      condition.is_none() ? condition : Arg(AsFlag(builder, condition))};
  if (const Value* count = args[0].value()) {
    builder.Check(!builder.Knows(Ne(Product(count->shape()), 1)),
                  "a loop's count needs one element");
  }
  std::vector<Type> carried, results;
  for (const Arg& value : initial) {
    args.emplace_back(builder.ValueOf(value));
    Type& type = carried.emplace_back(args.back().value()->type);
    if (std::ranges::count(lists, std::ssize(carried) - 1) > 0)
      type.shape = WithSize(type.shape, 0, Expr::Invalid());
  }
  // A size that the body changes is freed, and the body is built again.
  std::vector<Block> regions(1);
  bool may_stop = !condition.is_none();
  const size_t old_sizes = builder.sizes().symbols().size();
  for (bool changed = true; changed && builder.ok();) {
    Block& region = regions[0] = Block();
    results.clear();
    {
      const RegionScope scope(builder, region);
      std::vector<Arg> params = {region.AddParam(Type::Number(DType::kI64))};
      for (const Type& type : carried)
        params.emplace_back(region.AddParam(WithNewSizes(builder, type)));
      const std::vector<Arg> returned = body(params);
      if (!builder.Check(returned.size() > carried.size(),
                         "the loop's body gives too few results"))
        return {};
      may_stop |= returned[0].AsInt() != 1;
      scope.Return(AsFlag(builder, returned[0]));
      for (size_t i = 1; i < returned.size(); ++i)
        results.push_back(scope.Return(returned[i]));
    }
    changed = false;
    for (size_t i = 0; i < carried.size(); ++i)
      changed |= Loosen(builder, carried[i], results[i]);
    if (changed && builder.sizes().symbols().size() - old_sizes > kMaxNewSizes)
      builder.Unsupported("nesting so many loops that change sizes");
  }
  const bool counted = !may_stop && trips.kind() == Arg::Kind::kInt;
  for (size_t i = 0; i < results.size(); ++i) {
    // What the body knew of a size does not hold if there is no trip.
    for (Expr& size : results[i].shape) {
      if (size.valid() && !builder.Knows(Ge(size, 0))) size = Max(size, 0);
    }
    results[i] =
        i < carried.size()
            ? carried[i]
            : Type{results[i].dtype,
                   WithAxis(results[i].shape, 0,
                            counted ? builder.Simplify(Max(trips.expr(), 0))
                                    : Expr::Invalid())};
  }
  return Finish(builder, kLoopOp, std::move(args), std::move(regions), results);
}

}  // namespace ferry::ops
