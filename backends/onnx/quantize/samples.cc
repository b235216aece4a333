#include "ferry/backends/onnx/quantize/samples.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/ir/bindings.h"

namespace ferry::quantize {
namespace {

using Tensors = std::vector<HostTensor>;

absl::StatusOr<Tensors> MatchSamples(const TensorFile& file,
                                     const Program& program,
                                     std::vector<std::string>& warnings) {
  const auto& params = program.graph.params;
  // NumPy names what it is given without a name.
  const bool by_order =
      file.tensors.size() == params.size() &&
      std::ranges::all_of(file.tensors, [](const NamedTensor& each) {
        return each.name.empty() || each.name.starts_with("arr_");
      });
  std::vector<std::string> held;
  held.reserve(file.tensors.size());
  for (const NamedTensor& each : file.tensors) held.push_back(each.name);
  Tensors matched;
  for (size_t i = 0; i < params.size(); ++i) {
    const size_t index =
        by_order ? i : std::ranges::find(held, params[i]->name) - held.begin();
    FERRY_RETURN_IF_ERROR(CheckNotSkipped(
        file, by_order ? absl::StrCat("arr_", i) : params[i]->name));
    if (index == held.size()) {
      return Invalid("there are no samples for the input ", params[i]->name,
                     "; the file holds ",
                     held.empty() ? "nothing" : absl::StrJoin(held, ", "));
    }
    matched.push_back(file.tensors[index].tensor);
  }
  for (const auto& param : params) std::erase(held, param->name);
  if (!by_order && !held.empty()) {
    warnings.push_back(absl::StrCat("calibration ignores ",
                                    absl::StrJoin(held, ", "),
                                    ", which the model does not take"));
  }
  return matched;
}

// How many rows the table has that this input indexes, if there is one.
std::optional<int64_t> RowsIndexedBy(const Value& input, const Block& graph) {
  for (const auto& node : graph.nodes) {
    if (!node->Is("ferry::take")) continue;
    const Value* index = node->input(2);
    while (index->DefinedBy("ferry::view") || index->DefinedBy("ferry::copy"))
      index = index->producer->input();
    if (index == &input)
      return node->input()->shape()[*node->arg(1).AsInt()].AsInt();
  }
  return std::nullopt;
}

absl::Status CheckElements(const Value& input, const HostTensor& samples,
                           std::optional<int64_t> rows) {
  const DType wanted = input.dtype();
  if (!IsArithmetic(samples.dtype()) || !IsArithmetic(wanted) ||
      IsFloat(wanted) != IsFloat(samples.dtype())) {
    return Invalid("the samples for the input ", input.name, " are ",
                   samples.dtype(), ", but it is ", wanted);
  }
  // A file of a few bytes can declare any number of empty samples.
  if (samples.numel() == 0) return absl::OkStatus();
  const int64_t count = samples.shape()[0],
                step = (1 << 16) / (samples.numel() / count + 1) + 1;
  for (int64_t first = 0; first < count; first += step) {
    const HostTensor some =
        samples.Slice(0, first, std::min(step, count - first));
    const std::vector<double> given = some.ToDoubles(),
                              taken = some.Cast(wanted).ToDoubles();
    for (int64_t i = 0; i < some.numel(); ++i) {
      std::string problem;
      if (!std::isfinite(given[i])) {
        problem = "is not finite";
      } else if (IsFloat(wanted) ? !std::isfinite(taken[i])
                                 : taken[i] != given[i]) {
        problem = absl::StrCat("does not fit ", wanted);
      } else if (rows && (given[i] >= *rows || given[i] < -*rows)) {
        problem = absl::StrCat("is outside a table of ", Counted(*rows, "row"));
      } else {
        continue;
      }
      return Invalid("sample ", first + i / (some.numel() / some.shape()[0]),
                     " for the input ", input.name, " holds ", given[i],
                     ", which ", problem);
    }
    some.bytes().Evict();
  }
  return absl::OkStatus();
}

absl::Status CheckShapes(const Program& program, const Tensors& batch,
                         const Tensors& all) {
  const Bindings sizes = Bindings::OfInputs(program, batch);
  for (size_t i = 0; i < batch.size(); ++i) {
    const Value& input = *program.graph.params[i];
    std::string problem;
    for (int axis = 0; axis < input.rank() && problem.empty(); ++axis) {
      const Expr& size = input.shape()[axis];
      const int64_t given = batch[i].shape()[axis];
      const Range range = program.sizes.Bounds(size);
      if (sizes.Of(program.sizes.Simplify(size)) != given) {
        problem = size.is_constant() ? "." : ", where " + sizes.ToString();
      } else if (!range.Contains(given)) {
        problem = absl::StrCat(", where ", size.ToString(), " is at ",
                               given < range.min ? "least " : "most ",
                               given < range.min ? range.min : range.max);
      }
    }
    if (problem.empty()) continue;
    return Invalid("the samples for the input ", input.name, " are ",
                   Type::Of(all[i]).ToString(), ", but it is ",
                   input.type.ToString(), problem == "." ? "" : problem);
  }
  for (const Condition& fact : program.sizes.facts()) {
    if (sizes.Of(fact) != false) continue;
    return Invalid("the samples for the input ", program.graph.params[0]->name,
                   " give ", sizes.ToString(), ", but the model needs ",
                   fact.ToString());
  }
  return absl::OkStatus();
}

// How many samples make a batch, for inputs that hold them on their first axis.
Range BatchSizes(const Program& program, const Tensors& all, int64_t count) {
  Range allowed = Range::AtLeast(1);
  int64_t example = 1, elements = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const Value& input = *program.graph.params[i];
    elements += all[i].numel() / count;
    const Range own = program.sizes.Bounds(input.shape()[0]);
    allowed = {std::max(allowed.min, own.min), std::min(allowed.max, own.max)};
    example = program.sizes.Example(input.shape()[0]).value_or(1);
  }
  // Enough batches to hold some out, but not a run for each tiny sample.
  constexpr int64_t kSmallBatch = 256, kFewBatches = 8, kManyBatches = 64;
  const int64_t wanted =
      std::max(std::min({example, count / kFewBatches,
                         kSmallBatch / (elements + 1) + 1}),
               std::min(count / kManyBatches,
                        kSmallBatch * kManyBatches / (elements + 1)));
  return {allowed.min, std::max(allowed.min, std::min(wanted, allowed.max))};
}

absl::StatusOr<std::vector<Batch>> Split(const Program& program,
                                         const Tensors& all) {
  const auto& params = program.graph.params;
  const bool are_whole = all[0].rank() == params[0]->rank() + 1;
  for (size_t i = 0; i < all.size(); ++i) {
    const Value& input = *params[i];
    if (all[i].rank() == 0 ||
        all[i].rank() != input.rank() + (are_whole ? 1 : 0)) {
      return Invalid("the samples for the input ", input.name, " are ",
                     Type::Of(all[i]).ToString(), ", but it is ",
                     input.type.ToString(),
                     "; stack samples along the first axis of each input, or "
                     "whole inputs along a new first axis for all");
    }
    const int64_t own = all[i].shape()[0];
    const bool may_be_empty =
        own > 0 && std::ranges::any_of(all, [](const HostTensor& other) {
          return other.numel() > 0;
        });
    if (all[i].numel() == 0 && !may_be_empty) {
      return Invalid("the samples for the input ", input.name,
                     " are empty: ", Type::Of(all[i]).ToString());
    }
    if (own != all[0].shape()[0]) {
      return Invalid("the input ", input.name, " has ", Counted(own, "sample"),
                     ", but ", params[0]->name, " has ", all[0].shape()[0]);
    }
    FERRY_RETURN_IF_ERROR(
        CheckElements(input, all[i], RowsIndexedBy(input, program.graph)));
  }
  const int64_t count = all[0].shape()[0];
  const Range sizes = are_whole ? Range{1, 1} : BatchSizes(program, all, count);
  std::vector<Batch> batches;
  // Samples that are too few for a last batch are left out.
  for (int64_t first = 0; first == 0 || count - first >= sizes.min;
       first += sizes.max) {
    Batch& batch = batches.emplace_back();
    batch.samples = std::min(sizes.max, count - first);
    for (const HostTensor& each : all) {
      const HostTensor part = each.Slice(0, first, batch.samples);
      batch.stored.push_back(are_whole ? part.Reshape({part.shape().begin() + 1,
                                                       part.shape().end()})
                                       : part);
    }
    if (first == 0)
      FERRY_RETURN_IF_ERROR(CheckShapes(program, batch.stored, all));
  }
  return batches;
}

}  // namespace

std::vector<HostTensor> Batch::Load(const Program& program) const {
  Tensors inputs;
  for (size_t i = 0; i < stored.size(); ++i) {
    inputs.push_back(stored[i].Cast(program.graph.params[i]->dtype()).Copy());
    stored[i].bytes().Evict();
  }
  return inputs;
}

int64_t CountSamples(const std::vector<Batch>& batches) {
  int64_t count = 0;
  for (const Batch& batch : batches) count += batch.samples;
  return count;
}

absl::StatusOr<std::vector<Batch>> SplitSamples(
    const TensorFile& file, const Program& program,
    std::vector<std::string>& warnings) {
  const auto split = [&]() -> absl::StatusOr<std::vector<Batch>> {
    if (program.graph.params.empty())
      return Invalid("the model takes no input to calibrate with");
    FERRY_ASSIGN_OR_RETURN(const Tensors all,
                           MatchSamples(file, program, warnings));
    return Split(program, all);
  };
  absl::StatusOr<std::vector<Batch>> batches = split();
  if (batches.ok()) return batches;
  return WithContext(batches.status(),
                     file.path.empty() ? "calibration" : file.path);
}

std::vector<Batch> HoldOut(size_t one_in, std::vector<Batch>& batches) {
  // More would make a measurement slower, and hardly more certain.
  constexpr size_t kMost = 16;
  const size_t all = batches.size(),
               count = std::clamp<size_t>(all / one_in, 1, kMost);
  std::vector<Batch> held;
  for (size_t i = count; i > 0 && all > 1; --i) {
    const auto batch = batches.begin() + (all * i / count - 1);
    held.insert(held.begin(), std::move(*batch));
    batches.erase(batch);
  }
  return held;
}

}  // namespace ferry::quantize
