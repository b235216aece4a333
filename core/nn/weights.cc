#include "ferry/core/nn/weights.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry::nn {
namespace {

Type TypeOfWeight(const trace::TracedValue& weight) {
  return weight.lazy != nullptr ? Type{DType::kF32, ShapeOf(weight.lazy->shape)}
                                : Type::Of(*weight.example.tensor());
}

void Assign(const HostTensor& stored, trace::TracedValue& weight) {
  const DType dtype = TypeOfWeight(weight).dtype;
  if (weight.is_parameter && dtype == DType::kF32)
    return trace::AssignWidened(stored, weight);
  weight.lazy = nullptr;
  weight.example = stored.dtype() != dtype ? stored.Cast(dtype)
                   : weight.is_parameter   ? stored
                                           : stored.Copy();
}

}  // namespace

absl::Status LoadWeights(const Module& module, const std::string& path,
                         const LoadOptions& options) {
  FERRY_ASSIGN_OR_RETURN(const TensorsByName all, ReadWeightFiles(path));
  const Dict state = module.state_dict();
  const auto ignored = [&](const std::string& name) {
    return std::ranges::any_of(options.ignore, [&](const std::string& start) {
      return name.starts_with(start);
    });
  };
  std::map<std::string, std::vector<std::string>> problems;
  std::map<trace::TracedValue*, HostTensor> loaded;
  for (const auto& [full_name, tensor] : all) {
    if (!full_name.starts_with(options.prefix)) continue;
    const std::string name = full_name.substr(options.prefix.size());
    if (!state.contains(name)) {
      if (!ignored(name)) problems["extra"].push_back(name);
      continue;
    }
    const Tensor target = state[name];
    FERRY_RETURN_IF_ERROR(target.status());
    const Type now = TypeOfWeight(*target.traced());
    const bool converts = IsFloat(now.dtype) && IsFloat(tensor.dtype()) &&
                          IsArithmetic(tensor.dtype());
    const auto [entry, added] =
        loaded.try_emplace(target.traced().get(), tensor);
    if (now.shape != ShapeOf(tensor.shape()) ||
        (now.dtype != tensor.dtype() && !converts)) {
      problems["misshapen"].push_back(absl::StrCat(
          name, " is ", Type::Of(tensor).ToString(), ", not ", now.ToString()));
    } else if (!added && !entry->second.IsSameView(tensor) &&
               entry->second != tensor) {
      problems["tied in the module, but different in the file"].push_back(name);
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!loaded.contains(tensor.traced().get()) && !ignored(name) &&
        !name.ends_with("num_batches_tracked"))
      problems["missing"].push_back(name);
  }
  if (!problems.empty()) {
    std::string message = absl::StrCat(path, " does not fit the module");
    for (const auto& [kind, names] : problems)
      absl::StrAppend(&message, "\n  ", kind, ": ", absl::StrJoin(names, "; "));
    return absl::InvalidArgumentError(message);
  }
  for (const auto& [traced, tensor] : loaded) Assign(tensor, *traced);
  return absl::OkStatus();
}

}  // namespace ferry::nn
