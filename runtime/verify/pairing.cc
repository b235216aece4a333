#include "ferry/runtime/verify/pairing.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/declared_sizes.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

// PyTorch's exporter joins a path with underscores.
std::string Loosely(std::string_view name) {
  return absl::StrReplaceAll(name, {{".", "_"}});
}

absl::StatusOr<std::vector<size_t>> Match(
    std::string_view what, const std::vector<std::string>& names,
    const std::vector<ValueInfo>& declared) {
  std::vector<size_t> indices;
  std::vector<std::string> theirs;
  for (const ValueInfo& info : declared) {
    auto found = std::ranges::find(names, info.name);
    if (found == names.end())
      found = std::ranges::find(names, Loosely(info.name), Loosely);
    if (found != names.end()) indices.push_back(found - names.begin());
    theirs.push_back(info.name);
    if (info.is_sequence) {
      return absl::InvalidArgumentError(
          absl::StrCat("the export's ", what, " ", info.name,
                       " is a sequence, not a tensor"));
    }
  }
  if (indices.size() == declared.size()) return indices;
  indices.resize(declared.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (declared.size() == names.size()) return indices;
  return absl::InvalidArgumentError(
      absl::StrCat("the export's ", what, "s (", absl::StrJoin(theirs, ", "),
                   ") match the source's (", absl::StrJoin(names, ", "),
                   ") neither by name nor by number"));
}

}  // namespace

absl::StatusOr<Pairing> Pairing::Of(const Program& source, ModelFile& file) {
  std::vector<std::string> names;
  names.reserve(source.graph.params.size());
  for (const auto& input : source.graph.params) names.push_back(input->name);
  Pairing pairing = {source, file};
  FERRY_ASSIGN_OR_RETURN(pairing.inputs, Match("input", names, file.inputs()));
  FERRY_ASSIGN_OR_RETURN(pairing.outputs,
                         Match("output", OutputNames(source), file.outputs()));
  pairing.declares_sizes = file.proto().producer_name() == "ferry";
  for (const auto& entry : file.proto().metadata_props())
    pairing.half_precision |=
        entry.key() == kPrecisionKey && entry.value() == "fp16";
  return pairing;
}

HostTensor Pairing::Widened(const HostTensor& value, DType wanted) const {
  const bool narrowed =
      half_precision && value.dtype() == DType::kF16 && wanted == DType::kF32;
  return narrowed ? value.Cast(wanted) : value;
}

absl::StatusOr<eval::Evaluation> Pairing::Evaluate(
    std::span<const HostTensor> values, eval::Options options) const {
  options.custom = custom;
  return eval::Evaluate(source, values, options);
}

std::vector<HostTensor> Pairing::Feed(
    std::span<const HostTensor> values) const {
  std::vector<HostTensor> fed;
  fed.reserve(inputs.size());
  for (const size_t index : inputs) fed.push_back(values[index]);
  return fed;
}

}  // namespace ferry::verify
