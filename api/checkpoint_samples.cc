#include "ferry/api/checkpoint_samples.h"

#include <algorithm>
#include <utility>

#include "ferry/backends/onnx/quantize/samples.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/evaluate.h"

namespace ferry {
namespace {

std::optional<HostTensor> SamplesOf(const TensorFile& file,
                                    std::string_view name) {
  const auto found = std::ranges::find(file.tensors, name, &NamedTensor::name);
  if (found == file.tensors.end()) return std::nullopt;
  return found->tensor;
}

HostTensor AllOf(int64_t number, const Dims& shape) {
  return HostTensor::FromInts(DType::kI64, {}, {&number, 1}).Expand(shape);
}

// Padding takes no position.
HostTensor PositionsOf(const HostTensor& mask) {
  Dims positions = mask.ToInts();
  int64_t seen = 0;
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (i % mask.shape()[1] == 0) seen = 0;
    seen += positions[i] != 0 ? 1 : 0;
    positions[i] = std::max<int64_t>(seen - 1, 0);
  }
  return HostTensor::FromInts(DType::kI64, mask.shape(), positions);
}

absl::StatusOr<HostTensor> EncoderStates(const TensorFile& samples,
                                         const Program& encoder) {
  std::vector<std::string> unused;
  FERRY_ASSIGN_OR_RETURN(const std::vector<quantize::Batch> batches,
                         quantize::SplitSamples(samples, encoder, unused));
  FERRY_ASSIGN_OR_RETURN(const auto file, SpillFile::Create());
  Dims shape;
  for (const quantize::Batch& batch : batches) {
    FERRY_ASSIGN_OR_RETURN(const eval::Evaluation run,
                           eval::Evaluate(encoder, batch.Load(encoder)));
    FERRY_RETURN_IF_ERROR(file->Append(run.outputs[0]).status());
    shape = run.outputs[0].shape();
  }
  shape[0] = CountSamples(batches);
  FERRY_ASSIGN_OR_RETURN(const Bytes content, file->Map());
  return SpilledAt(content, 0, DType::kF32, shape);
}

}  // namespace

bool IsCache(const Value& input) {
  return input.name.starts_with("past_key_values.");
}

TensorFile WithUsualInputs(TensorFile samples, const Program& graph) {
  if (samples.tensors.size() == 1 &&
      samples.tensors[0].name.starts_with("arr_"))
    samples.tensors[0].name = graph.graph.params[0]->name;
  // What is wrong with the samples is said when they are split.
  const std::optional<HostTensor> ids = SamplesOf(samples, "input_ids");
  if (!ids || ids->rank() != 2) return samples;
  const Dims& shape = ids->shape();
  std::optional<HostTensor> mask = SamplesOf(samples, "attention_mask");
  if (!mask || mask->shape() != shape || !IsArithmetic(mask->dtype()))
    mask = AllOf(1, shape);
  for (const auto& input : graph.graph.params) {
    const std::string& name = input->name;
    if (SamplesOf(samples, name)) continue;
    if (name == "attention_mask") {
      samples.tensors.push_back({name, *mask});
    } else if (name == "token_type_ids") {
      samples.tensors.push_back({name, AllOf(0, shape)});
    } else if (name == "position_ids") {
      samples.tensors.push_back({name, PositionsOf(*mask)});
    } else if (IsCache(*input)) {
      samples.tensors.push_back(
          {name, HostTensor::Uninitialized(
                     input->dtype(), {shape[0], input->shape()[1].offset(), 0,
                                      input->shape()[3].offset()})});
    }
  }
  return samples;
}

absl::StatusOr<std::vector<std::optional<TensorFile>>> SamplesByGraph(
    const TensorFile& samples, const models::Checkpoint& checkpoint) {
  constexpr std::string_view kDecoderIds = "decoder_input_ids";
  const Program& first = checkpoint.graphs[0].program;
  std::vector<std::optional<TensorFile>> files(checkpoint.graphs.size());
  files[0] = WithUsualInputs(samples, first);
  if (files.size() == 1) return files;
  const std::optional<HostTensor> ids = SamplesOf(samples, kDecoderIds);
  if (!ids) return files;
  std::erase_if(files[0]->tensors, [&](const NamedTensor& each) {
    return each.name == kDecoderIds;
  });
  FERRY_ASSIGN_OR_RETURN(const HostTensor states,
                         EncoderStates(*files[0], first));
  TensorFile own = {samples.path,
                    samples.format,
                    {{"input_ids", *ids}, {"encoder_hidden_states", states}}};
  if (const auto mask = SamplesOf(*files[0], "attention_mask"))
    own.tensors.push_back({"encoder_attention_mask", *mask});
  files[1] = WithUsualInputs(std::move(own), checkpoint.graphs[1].program);
  return files;
}

}  // namespace ferry
