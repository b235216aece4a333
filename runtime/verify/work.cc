#include "ferry/runtime/verify/work.h"

#include <algorithm>
#include <cmath>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/builder.h"
#include "ferry/runtime/verify/inputs.h"

namespace ferry::verify {
namespace {

using eval::Invocation;

constexpr double kCall = 20'000, kElement = 6, kMultiplication = 0.03,
                 kFactorElement = 1.5, kScore = 20, kSample = 200;
// The evaluator has no fast product of doubles or integers.
constexpr double kSlowMultiplication = 1;
// Smaller tensors are really computed, as they may decide sizes.
constexpr int64_t kLargeElements = 4096;

double Elements(const Dims& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

// Of one index of the first axis.
double RowElements(const HostTensor& x) {
  return Elements({x.shape().begin() + 1, x.shape().end()});
}

double ProductWork(const Invocation& call, double multiplications) {
  if (multiplications == 0) return 0;
  const bool fast = call.dtype == DType::kF32 || IsHalf(call.dtype);
  return multiplications * (fast ? kMultiplication : kSlowMultiplication) +
         kFactorElement * (Elements(call.tensor(0).shape()) +
                           Elements(call.tensor(1).shape()));
}

// Beyond that of writing the result.
double InnerWork(const Node& primitive, const Invocation& call) {
  const double results = Elements(call.shape);
  if (primitive.Is("ferry::matmul") || primitive.Is("ferry::linear") ||
      primitive.Is("ferry::quantized_linear"))
    return ProductWork(call, results * call.tensor().shape().back());
  if (primitive.Is("ferry::conv")) {
    const double taps = results * RowElements(call.tensor("weight"));
    const int64_t filters =
        call.tensor("weight").shape()[0] / call.integer("groups");
    return ProductWork(call, taps) +
           kFactorElement * taps / std::max<int64_t>(filters, 1);
  }
  if (primitive.Is("ferry::conv_transpose")) {
    return ProductWork(call, Elements(call.tensor().shape()) *
                                 RowElements(call.tensor("weight")));
  }
  if (primitive.Is("ferry::attention")) {
    const double scores = Elements({call.shape.begin(), call.shape.end() - 1}) *
                          call.tensor("key").shape().end()[-2];
    return kScore * scores + ProductWork(call, 2 * scores * call.shape.back());
  }
  if (primitive.Is("ferry::recurrent")) {
    return kScore * results + kSlowMultiplication * call.shape[0] *
                                  call.shape[2] *
                                  Elements(call.tensor("r").shape()) / 4;
  }
  if (primitive.Is("ferry::roi_align") || primitive.Is("ferry::grid_sample"))
    return kSample * results;
  if (primitive.Is("ferry::dft") || primitive.Is("ferry::stft"))
    return kSlowMultiplication * results *
           std::min<int64_t>(std::ranges::max(call.shape), 256);
  if (primitive.Is("ferry::nms"))
    return std::pow(Elements(call.tensor("scores").shape()), 2);
  const bool looks_up = primitive.Is("ferry::take") ||
                        primitive.Is("ferry::quantized_embedding") ||
                        primitive.op.starts_with("ferry::gather");
  const HostTensor* first = call.args.empty() ? nullptr : call.args[0].tensor();
  return first == nullptr || looks_up
             ? 0
             : kElement * std::max(Elements(first->shape()) - results, 0.0);
}

int64_t LargestTensor(const Invocation& call) {
  int64_t largest = CountElements(call.shape).value_or(INT64_MAX);
  for (const Arg& arg : call.args) {
    arg.ForEachLeaf([&](const Arg& leaf) {
      if (leaf.tensor()) largest = std::max(largest, leaf.tensor()->numel());
    });
  }
  return largest;
}

// Nothing if the data decides a shape.
std::optional<Arg> Placeholders(const Node& primitive) {
  std::vector<Arg> results;
  for (const auto& output : primitive.outputs) {
    const std::optional<Dims> shape = StaticDims(output->shape());
    if (!shape || !CountElements(*shape)) return std::nullopt;
    results.emplace_back(BroadcastZeros(output->dtype(), *shape));
  }
  return results.size() == 1 ? results[0] : Arg(results);
}

}  // namespace

double WorkOf(const Node& primitive, const Invocation& call) {
  if (ops::IsView(primitive)) return kCall;
  return kCall + kElement * Elements(call.shape) + InnerWork(primitive, call);
}

double WorkOf(const runtime::ExecutedNode& node) {
  const std::optional<HostTensor> result = node.output(0);
  return kCall / 10 + (result ? kElement * Elements(result->shape()) : 0);
}

double EstimateWork(const Pairing& pairing, std::span<const HostTensor> inputs,
                    double limit, int64_t max_elements,
                    int64_t max_loop_trips) {
  double work = 0;
  const auto hook = [&](const Node& primitive, Invocation& call,
                        Arg (*kernel)(const Invocation&)) -> Arg {
    work += WorkOf(primitive, call);
    double held = ops::IsView(primitive) ? 0 : Elements(call.shape);
    if (primitive.Is("ferry::attention")) {
      held =
          std::max(held, Elements({call.shape.begin(), call.shape.end() - 1}) *
                             call.tensor("key").shape().end()[-2]);
    }
    call.out_of_memory = work >= limit || held > max_elements;
    if (call.out_of_memory) return {};
    if (LargestTensor(call) > kLargeElements) {
      if (std::optional<Arg> results = Placeholders(primitive)) return *results;
    }
    return kernel(call);
  };
  const auto run = pairing.Evaluate(inputs, {.on_restart = [&] { work = 0; },
                                             .hook = hook,
                                             .max_loop_trips = max_loop_trips});
  return absl::IsResourceExhausted(run.status()) ? INFINITY : work;
}

}  // namespace ferry::verify
