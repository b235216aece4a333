#include "ferry/api/made_up_text.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "ferry/api/checkpoint_samples.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/verify/inputs.h"

namespace ferry {
namespace {

std::vector<quantize::Batch> AsBatches(const HostTensor& ids,
                                       const Program& graph) {
  std::vector<quantize::Batch> batches;
  std::vector<std::string> unused;
  for (int64_t i = 0; i < ids.shape()[0]; ++i) {
    const TensorFile file = {.tensors = {{"input_ids", ids.Slice(0, i, 1)}}};
    const auto one =
        quantize::SplitSamples(WithUsualInputs(file, graph), graph, unused);
    if (!one.ok()) return {};
    batches.push_back(one->front());
  }
  return batches;
}

HostTensor RandomIds(const Dims& shape, const Program& graph,
                     std::mt19937_64& bits) {
  const auto highest =
      static_cast<double>(std::ranges::max(graph.examples[0].ToInts()));
  std::vector<double> ids(*CountElements(shape));
  // Tokenizers give the frequent tokens low ids.
  for (double& id : ids) id = highest * std::pow(verify::Uniform(bits), 3);
  return HostTensor::FromDoubles(DType::kI64, shape, ids);
}

int64_t SampleToken(std::vector<double> logits, std::mt19937_64& bits) {
  const double peak = std::ranges::max(logits);
  double total = 0;
  for (double& logit : logits) logit = total += std::exp(logit - peak);
  return std::lower_bound(logits.begin(), logits.end() - 1,
                          verify::Uniform(bits) * total) -
         logits.begin();
}

// Continues the first id of each row, if the graph is a step of a decoder.
std::optional<HostTensor> Generate(const HostTensor& seeds,
                                   const Program& graph,
                                   std::mt19937_64& bits) {
  // input_ids, attention_mask and position_ids come before the cache.
  constexpr size_t kFirstCache = 3;
  const auto& params = graph.graph.params;
  if (params.size() <= kFirstCache || !IsCache(*params[kFirstCache]) ||
      graph.graph.results.size() != 1 + params.size() - kFirstCache)
    return std::nullopt;
  const int64_t count = seeds.shape()[0], length = seeds.shape()[1];
  Dims ids = seeds.ToInts(), last = seeds.Slice(1, 0, 1).ToInts();
  std::vector<HostTensor> inputs(kFirstCache);
  for (const auto& cache : std::span(params).subspan(kFirstCache)) {
    inputs.push_back(HostTensor::Uninitialized(
        cache->dtype(),
        {count, cache->shape()[1].offset(), 0, cache->shape()[3].offset()}));
  }
  for (int64_t step = 0; step + 1 < length; ++step) {
    inputs[0] = HostTensor::FromInts(DType::kI64, {count, 1}, last);
    inputs[1] = HostTensor::FromInts(DType::kI64, {count, step + 1},
                                     Dims(count * (step + 1), 1));
    inputs[2] =
        HostTensor::FromInts(DType::kI64, {count, 1}, Dims(count, step));
    const auto run = eval::Evaluate(graph, inputs);
    if (!run.ok()) return std::nullopt;
    for (int64_t i = 0; i < count; ++i) {
      ids[i * length + step + 1] = last[i] =
          SampleToken(run->outputs[0].Slice(0, i, 1).ToDoubles(), bits);
    }
    std::copy(run->outputs.begin() + 1, run->outputs.end(),
              inputs.begin() + kFirstCache);
  }
  return HostTensor::FromInts(DType::kI64, seeds.shape(), ids);
}

}  // namespace

MadeUpText MakeUpText(const Program& graph, bool may_generate) {
  constexpr double kSmallModel = 4e8;
  const auto& params = graph.graph.params;
  if (params.empty() || params[0]->name != "input_ids") return {};
  double weights = 0;
  Walk(graph.graph, [&](const Node& node) {
    if (node.Is(kConstantOp)) weights += node.arg(0).tensor()->numel();
  });
  const bool is_small = weights < kSmallModel;
  std::mt19937_64 bits;  // NOLINT(bugprone-random-generator-seed)
  // A model may have few positions.
  for (int64_t length = weights < 4 * kSmallModel ? 64 : 32; length > 0;
       length /= 2) {
    const HostTensor ids = RandomIds({is_small ? 40 : 3, length}, graph, bits);
    std::vector<quantize::Batch> batches = AsBatches(ids, graph);
    if (batches.empty() ||
        (is_small && !eval::Evaluate(graph, batches[0].Load(graph)).ok()))
      continue;
    const auto text =
        is_small && may_generate ? Generate(ids, graph, bits) : std::nullopt;
    return {text ? AsBatches(*text, graph) : std::move(batches),
            text.has_value(), is_small};
  }
  return {};
}

}  // namespace ferry
