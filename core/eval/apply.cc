#include "ferry/core/eval/apply.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/float8.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/promotion.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/shapes/atoms.h"

namespace ferry::eval {
namespace {

const Kernel* FindKernel(std::string_view primitive) {
  static const absl::NoDestructor table([] {
    absl::flat_hash_map<std::string_view, const Kernel*> rows;
    for (const auto family :
         {DetectionKernels, ElementwiseKernels, IndexingKernels, LayoutKernels,
          NetworkKernels, QuantizationKernels, QuantizedLayerKernels,
          RecurrentKernels, ReductionKernels, SamplingKernels, SignalKernels}) {
      for (const Kernel& row : family()) rows[row.primitive] = &row;
    }
    return rows;
  }());
  const auto found = table->find(primitive);
  return found == table->end() ? nullptr : found->second;
}

// A kernel holds a few doubles for each element.
constexpr int64_t kBytesPerElement = 4 * sizeof(double);
// The data can decide how long the loop of a decomposition is.
constexpr int64_t kMaxTrips = 1'000'000;

template <typename Predicate>
bool AllOperands(const Invocation& call, const Predicate& holds) {
  bool all = true;
  for (const Arg& arg : call.args) {
    arg.ForEachLeaf([&](const Arg& leaf) {
      all = all && (leaf.tensor() == nullptr || holds(*leaf.tensor()));
    });
  }
  return all;
}

// Types such as f8 can be moved and converted, but not computed with.
bool HandlesTypes(const Node& node, const Invocation& call) {
  constexpr std::string_view kMovers[] = {
      "ferry::cat",       "ferry::copy", "ferry::flip", "ferry::gather",
      "ferry::gather_nd", "ferry::pad",  "ferry::take", "ferry::tile",
      "ferry::triangle",  "ferry::write"};
  if (node.Is("ferry::cast")) {
    const auto converts = [](DType dtype) {
      return IsArithmetic(dtype) || IsFloat8(dtype);
    };
    return converts(call.tensor().dtype()) && converts(call.dtype);
  }
  if (AllOperands(call,
                  [](const HostTensor& x) { return IsArithmetic(x.dtype()); }))
    return true;
  return (ops::IsView(node) || std::ranges::count(kMovers, node.op) > 0) &&
         AllOperands(call,
                     [](const HostTensor& x) { return SizeOf(x.dtype()) > 0; });
}

// A broadcast operand costs nothing until a kernel reads it out, which some
// views do too.
bool HasRoom(const Node& node, const Invocation& call) {
  if (!FitsInMemory(call.shape, kBytesPerElement) && !ops::IsView(node))
    return false;
  if (AllOperands(call, [](const HostTensor& x) {
        return FitsInMemory(x.shape(), kBytesPerElement) ||
               (x.numel() > 0 &&
                std::cmp_less_equal(x.byte_size(), x.bytes().size()));
      })) {
    return true;
  }
  if (node.Is("ferry::view")) return call.tensor().CanViewAs(call.shape);
  return ops::IsView(node) && !node.Is("ferry::contiguous") &&
         !node.Is("ferry::strided") && !node.Is("ferry::as_complex");
}

// Whether the kernel can have this operand in 16 bits where its type is f32.
bool TakesNarrow(const Node& node, size_t operand) {
  return operand == 0 ? node.Is("ferry::permute") || node.Is("ferry::take")
                      : operand == 1 && (node.Is("ferry::matmul") ||
                                         node.Is("ferry::linear"));
}

// Decomposes one call at its concrete sizes, and runs the primitives. Only a
// size that the data decides is a symbol here, bound when its node has run.
class Runner {
 public:
  Runner(std::string_view op, Effects& effects, const LocationPtr& location,
         const KernelHook& hook)
      : op_(op), effects_(effects), location_(location), hook_(hook) {}

  absl::StatusOr<Arg> Run(std::span<const Arg> args,
                          std::span<const NamedArg> keywords) {
    std::vector<Arg> declared;
    std::vector<NamedArg> named;
    for (const Arg& arg : args) declared.push_back(Declare(arg));
    for (const auto& [name, arg] : keywords)
      named.push_back({name, Declare(arg)});
    ops::Builder builder(program_);
    builder.set_location(location_);
    const Arg result = builder.Apply(op_, declared, named);
    FERRY_RETURN_IF_ERROR(StatusOf(builder));
    for (const auto& node : program_.graph.nodes) {
      FERRY_RETURN_IF_ERROR(RunNode(*node));
    }
    Arg answer = result.MapLeaves([&](const Arg& leaf) {
      return leaf.value() && leaf.value()->type.number
                 ? NumberIn(tensors_[leaf.value()])
                 : Concrete(leaf);
    });
    if (undefined_)
      return Error("a size is undefined, as after a division by 0");
    return answer;
  }

 private:
  Arg Declare(const Arg& arg) {
    return arg.MapLeaves([&](const Arg& leaf) -> Arg {
      if (leaf.tensor() == nullptr) return leaf;
      Value* param = program_.graph.AddParam(Type::Of(*leaf.tensor()));
      if (leaf.tensor() == effects_.widened) param->type.dtype = DType::kF32;
      tensors_[param] = *leaf.tensor();
      return param;
    });
  }

  Expr Bound(const Expr& size) const {
    if (size.is_constant()) return size;
    return Substitute(size, [&](const std::string& name) {
      const auto found = sizes_.find(name);
      return found == sizes_.end() ? std::optional<Expr>() : found->second;
    });
  }
  std::optional<bool> Holds(const Condition& cond) const {
    return cond.Map([&](const Expr& size) { return Bound(size); }).AsBool();
  }

  Arg Concrete(const Arg& leaf) {
    if (leaf.value() != nullptr) return tensors_[leaf.value()];
    if (leaf.kind() == Arg::Kind::kBool) return Holds(leaf.cond()) == true;
    if (leaf.kind() != Arg::Kind::kInt) return leaf;
    const Expr size = Bound(leaf.expr());
    undefined_ |= !size.is_constant();
    return size;
  }

  absl::Status RunNode(const Node& node) {
    if (node.Is(kConstantOp)) {
      tensors_[node.output()] = node.arg(0).tensor()->Copy();
      return absl::OkStatus();
    }
    if (node.Is(kLoopOp)) return RunLoop(node);
    if (node.Is("ferry::define")) {
      return Bind(std::string(node.arg(1).text()),
                  tensors_[node.input()].ToInts()[0]);
    }
    std::vector<Arg> args;
    args.reserve(node.args.size());
    for (const Arg& arg : node.args)
      args.push_back(arg.MapLeaves([&](const Arg& x) { return Concrete(x); }));
    if (undefined_)
      return Error("a size is undefined, as after a division by 0");
    for (size_t i = 0; effects_.widened != nullptr && i < args.size(); ++i) {
      if (node.input(i) != nullptr && !TakesNarrow(node, i))
        args[i] = args[i].tensor()->Cast(node.input(i)->dtype());
    }
    // Once the data has given a size, the shape rule must see that size too.
    FERRY_ASSIGN_OR_RETURN(
        const Arg result,
        sizes_.empty() || node.Is("ferry::number")
            ? Invoke(node, std::move(args))
            : Runner(node.op, effects_, location_, hook_).Run(args, {}));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value& output = *node.output(i);
      const HostTensor& tensor = tensors_[&output] =
          *(result.is_list() ? result.items()[i] : result).tensor();
      for (int axis = 0; axis < output.rank(); ++axis) {
        const std::string* name = output.shape()[axis].AsSymbol();
        if (name != nullptr && !sizes_.contains(*name))
          FERRY_RETURN_IF_ERROR(Bind(*name, tensor.shape()[axis]));
      }
    }
    return absl::OkStatus();
  }

  // The loop of a decomposition has a limit, and starts without a condition.
  absl::Status RunLoop(const Node& loop) {
    const Block& body = loop.regions[0];
    const int64_t limit = tensors_[loop.input()].ToInts()[0];
    std::vector<HostTensor> state(body.params.size());
    std::vector<std::vector<Arg>> collected(body.results.size());
    for (size_t i = 1; i < state.size(); ++i)
      state[i] = tensors_[loop.input(i + 1)];
    for (int64_t trip = 0; trip < limit; ++trip) {
      if (trip == kMaxTrips) {
        return Error(absl::StrCat("it needs more than ", kMaxTrips, " steps"),
                     absl::StatusCode::kResourceExhausted);
      }
      state[0] = AsTensor(trip);
      for (size_t i = 0; i < state.size(); ++i)
        tensors_[body.params[i].get()] = state[i];
      for (const auto& node : body.nodes) FERRY_RETURN_IF_ERROR(RunNode(*node));
      for (size_t i = 0; i < state.size(); ++i)
        state[i] = tensors_[body.results[i]];
      for (size_t i = state.size(); i < collected.size(); ++i)
        collected[i].emplace_back(tensors_[body.results[i]]);
      if (state[0].ToInts()[0] == 0) break;
    }
    for (size_t i = state.size(); i < collected.size(); ++i) {
      const Arg slices = collected[i];
      FERRY_ASSIGN_OR_RETURN(const Arg stacked, Apply("stack", {&slices, 1}, {},
                                                      effects_, location_));
      state.push_back(*stacked.tensor());
    }
    for (size_t i = 1; i < state.size(); ++i)
      tensors_[loop.output(i - 1)] = state[i];
    return absl::OkStatus();
  }

  // Checks whatever the decomposition required of this size.
  absl::Status Bind(const std::string& name, int64_t value) {
    effects_.sized_by_data = true;
    sizes_[name] = value;
    const SymbolInfo& info = *program_.sizes.Find(name);
    if (info.range.Contains(value) &&
        (!info.replacement || Holds(Eq(*info.replacement, value)) != false) &&
        std::ranges::none_of(
            program_.sizes.facts(),
            [&](const Condition& fact) { return Holds(fact) == false; })) {
      return absl::OkStatus();
    }
    return Error(absl::StrCat("the data gives the size ", value,
                              ", which does not fit the other arguments"));
  }

  absl::StatusOr<Arg> Invoke(const Node& node, std::vector<Arg> args) {
    const Kernel* kernel = FindKernel(node.op);
    const ops::Operator* row = ops::FindPrimitive(node.op);
    Invocation call = {.schema = row != nullptr ? &row->schema : nullptr,
                       .args = std::move(args),
                       .seed = effects_.seed};
    if (!node.outputs.empty()) {
      call.dtype = node.output()->dtype();
      call.shape = StaticDims(node.output()->shape()).value_or(Dims());
    }
    if (kernel == nullptr || !HandlesTypes(node, call)) {
      return Error(absl::StrCat("the evaluator cannot run this ", node.op),
                   absl::StatusCode::kUnimplemented);
    }
    if (!HasRoom(node, call)) return TooLarge();
    if (node.Is("ferry::write")) {
      if (!call.tensor().bytes().writable()) {
        return WithCause(Error("the tensor is read-only",
                               absl::StatusCode::kPermissionDenied),
                         Cause::kWriteToReadOnlyTensor);
      }
      effects_.written.push_back(call.tensor());
    } else if (node.Is("ferry::random")) {
      effects_.drew_random = true;
      ++effects_.seed;
    }
    Arg result = hook_ ? hook_(node, call, kernel->rule) : kernel->rule(call);
    effects_.undefined |= call.undefined;
    if (call.out_of_memory) return TooLarge();
    if (!call.problem.empty()) return Error(call.problem);
    if (node.Is("ferry::take")) return Arg(result.tensor()->Cast(call.dtype));
    return result;
  }

  absl::Status Error(
      std::string_view problem,
      absl::StatusCode code = absl::StatusCode::kInvalidArgument) const {
    return {code, absl::StrCat(op_, ": ", problem, Cite(location_))};
  }

  absl::Status TooLarge() const {
    return Error("the result does not fit in memory",
                 absl::StatusCode::kResourceExhausted);
  }

  std::string_view op_;
  Effects& effects_;
  const LocationPtr& location_;
  const KernelHook& hook_;
  Program program_;
  absl::flat_hash_map<const Value*, HostTensor> tensors_;
  std::map<std::string, Expr> sizes_;
  bool undefined_ = false;
};

}  // namespace

absl::StatusOr<Arg> Apply(std::string_view op, std::span<const Arg> args,
                          std::span<const NamedArg> keywords, Effects& effects,
                          const LocationPtr& location, const KernelHook& hook) {
  // Their shape rules trust the decompositions that call them.
  if (ops::IsInternal(op) && !effects.may_call_primitives) {
    return absl::UnimplementedError(
        absl::StrCat("unsupported operator: ", op, Cite(location)));
  }
  return Runner(op, effects, location, hook).Run(args, keywords);
}

bool HasKernel(std::string_view primitive) {
  return primitive == "ferry::define" || FindKernel(primitive) != nullptr;
}

Arg NumberIn(const HostTensor& tensor) {
  if (IsFloat(tensor.dtype())) return tensor.ToDoubles()[0];
  const int64_t integer = tensor.ToInts()[0];
  return tensor.dtype() == DType::kBool ? Arg(integer != 0) : Arg(integer);
}

HostTensor AsTensor(const Arg& number_or_tensor) {
  const Arg& arg = number_or_tensor;
  if (arg.tensor() != nullptr) return *arg.tensor();
  if (const std::optional<int64_t> integer = arg.AsInt())
    return HostTensor::FromInts(ops::NumberType(arg), {}, {&*integer, 1});
  const double real = arg.AsDouble().value_or(0);
  return HostTensor::FromDoubles(DType::kF64, {}, {&real, 1});
}

}  // namespace ferry::eval
